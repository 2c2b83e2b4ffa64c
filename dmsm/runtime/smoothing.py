"""Evening out a transformer's channels before int8 (SmoothQuant, Xiao et al., 2023).

A few channels of each layer norm's output dwarf the others and would set every token's scale.
Moving their size and offset into the weights that follow leaves the function as it was.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from towers.transformer import Layer


@torch.no_grad()
def smooth(module: nn.Module, *example: Tensor) -> None:
    """Rescale each `Layer` of `module` in place, by the activations that `example` causes."""
    readers: dict[nn.Module, Sequence[nn.Linear]] = {}
    for layer in module.modules():
        if isinstance(layer, Layer):
            attention = layer.self_attn
            readers[layer.layer_norm1] = attention.q_proj, attention.k_proj, attention.v_proj
            readers[layer.layer_norm2] = (layer.mlp.fc1,)
    seen: dict[nn.Module, tuple[Tensor, Tensor]] = {}

    def record(norm: nn.Module, _: object, output: Tensor) -> None:
        seen[norm] = torch.std_mean(output.flatten(0, -2), 0)

    hooks = [norm.register_forward_hook(record) for norm in readers]
    if hooks:
        module(*example)
    for hook in hooks:
        hook.remove()
    for norm, (spread, centre) in seen.items():
        assert isinstance(norm, nn.LayerNorm)
        reach = torch.cat([linear.weight for linear in readers[norm]]).std(0)
        scale = (spread.clamp(min=1e-4) / reach.clamp(min=1e-4)).sqrt()
        scale /= scale.median()
        norm.weight.div_(scale)
        norm.bias.sub_(centre).div_(scale)
        for linear in readers[norm]:
            linear.bias.add_(linear.weight @ centre)
            linear.weight.mul_(scale)
