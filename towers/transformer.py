"""The pre-norm transformer inside SigLIP's two towers and SmolVLM's eye.

Parameter names follow the published checkpoints.
"""

from dataclasses import dataclass, fields
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn


@dataclass(frozen=True)
class Shape:
    """A checkpoint's sizes. Its `config.json` lists only those that differ from these."""

    hidden_size: int = 768
    intermediate_size: int = 3072
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    layer_norm_eps: float = 1e-6
    image_size: int = 224
    patch_size: int = 16
    max_position_embeddings: int = 64
    vocab_size: int = 32000
    projection_size: int | None = None

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Shape":
        return cls(**{f.name: config[f.name] for f in fields(cls) if f.name in config})

    def norm(self) -> nn.LayerNorm:
        return nn.LayerNorm(self.hidden_size, self.layer_norm_eps)


def attend(query: Tensor, key: Tensor, value: Tensor, heads: int, sizes: Tensor | None) -> Tensor:
    """Multi-head attention on (batch, tokens, width) tensors. Each key counts `sizes` times."""
    size = int(query.shape[-1]) // heads
    q, k, v = (x.reshape(x.shape[0], -1, heads, size).transpose(1, 2) for x in (query, key, value))
    bias = None if sizes is None else sizes.log()[:, None, None]
    # An export folds a given scale into the product, where it computes the default on each call.
    mixed = F.scaled_dot_product_attention(q, k, v, bias, scale=size**-0.5)
    return mixed.transpose(1, 2).flatten(2)


class Attention(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.heads = shape.num_attention_heads
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (
            nn.Linear(shape.hidden_size, shape.hidden_size) for _ in range(4)
        )

    def forward(self, x: Tensor, context: Tensor, sizes: Tensor | None = None) -> Tensor:
        query, key, value = self.q_proj(x), self.k_proj(context), self.v_proj(context)
        return self.out_proj(attend(query, key, value, self.heads, sizes))


class MLP(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.fc1 = nn.Linear(shape.hidden_size, shape.intermediate_size)
        self.fc2 = nn.Linear(shape.intermediate_size, shape.hidden_size)

    def forward(self, x: Tensor) -> Tensor:
        return self.fc2(F.gelu(self.fc1(x), approximate="tanh"))


class Layer(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.layer_norm1, self.self_attn = shape.norm(), Attention(shape)
        self.layer_norm2, self.mlp = shape.norm(), MLP(shape)

    def forward(self, x: Tensor, sizes: Tensor | None = None) -> Tensor:
        normed = self.layer_norm1(x)
        x = x + self.self_attn(normed, normed, sizes)
        return x + self.mlp(self.layer_norm2(x))

    def last_token(self, x: Tensor) -> Tensor:
        """`forward(x)[:, -1:]`, without the work for the other tokens."""
        normed = self.layer_norm1(x)
        x = x[:, -1:] + self.self_attn(normed[:, -1:], normed)
        return x + self.mlp(self.layer_norm2(x))


class VisionTransformer(nn.Module):
    """Bytes (batch, size, size, 3) -> one state for each patch (batch, patches, width)."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width, patch = shape.hidden_size, shape.patch_size
        self.patch_embedding = nn.Conv2d(3, width, patch, stride=patch)
        self.position_embedding = nn.Embedding((shape.image_size // patch) ** 2, width)
        self.layers = nn.Sequential(*(Layer(shape) for _ in range(shape.num_hidden_layers)))
        self.post_layernorm = shape.norm()

    @staticmethod
    def prefixes(ours: str, theirs: str) -> dict[str, str]:
        """Where a checkpoint keeps this network's parameters, for `weights.pretrained`."""
        return {
            f"{ours}layers": f"{theirs}encoder.layers",
            f"{ours}post_layernorm": f"{theirs}post_layernorm",
            ours: f"{theirs}embeddings.",
        }

    def embed(self, pixels: Tensor) -> Tensor:
        x = pixels.permute(0, 3, 1, 2).float() / 127.5 - 1
        return self.patch_embedding(x).flatten(2).transpose(1, 2) + self.position_embedding.weight

    def forward(self, pixels: Tensor) -> Tensor:
        return self.post_layernorm(self.layers(self.embed(pixels)))
