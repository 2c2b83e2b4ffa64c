"""SmolVLM (Marafioti et al., 2025), the caption generator: an eye and a Llama decoder."""

import json
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from towers.transformer import Shape, VisionTransformer
from towers.weights import pretrained

Config = dict[str, Any]


def _config(folder: Path) -> Config:
    return json.loads((folder / "config.json").read_bytes())


class Eye(nn.Module):
    """Bytes (batch, size, size, 3) -> the tokens that stand for the photo in a prompt."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        shape = Shape.from_config(config["vision_config"])
        self.size, self.fold = shape.image_size, config["scale_factor"]
        self.side = shape.image_size // shape.patch_size // self.fold
        self.vision = VisionTransformer(shape)
        width = config["text_config"]["hidden_size"]
        self.proj = nn.Linear(shape.hidden_size * self.fold**2, width, bias=False)

    @classmethod
    def load(cls, folder: Path) -> "Eye":
        prefixes = VisionTransformer.prefixes("vision.", "model.vision_model.")
        prefixes[""] = "model.connector.modality_projection."
        return pretrained(lambda: cls(_config(folder)), folder, prefixes)

    def forward(self, pixels: Tensor) -> Tensor:
        x = self.vision(pixels)
        # Each fold x fold square of patches becomes one token.
        x = x.reshape(x.shape[0], self.side, self.fold, self.side, -1).transpose(2, 3)
        return self.proj(x.reshape(-1, self.proj.in_features)).reshape(x.shape[0], self.side**2, -1)


class RMSNorm(nn.Module):
    """`nn.RMSNorm`, in operations that export."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(config["hidden_size"]))
        self.eps = config["rms_norm_eps"]

    def forward(self, x: Tensor) -> Tensor:
        return self.weight * (x / torch.sqrt(x.pow(2).mean(-1, keepdim=True) + self.eps))


class GroupedAttention(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        width, self.size = config["hidden_size"], config["head_dim"]
        self.heads, self.groups = config["num_attention_heads"], config["num_key_value_heads"]
        self.q_proj = nn.Linear(width, self.heads * self.size, bias=False)
        self.k_proj = nn.Linear(width, self.groups * self.size, bias=False)
        self.v_proj = nn.Linear(width, self.groups * self.size, bias=False)
        self.o_proj = nn.Linear(self.heads * self.size, width, bias=False)

    def forward(
        self, x: Tensor, turn: tuple[Tensor, Tensor], mask: Tensor, keys: Tensor, values: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        def split(y: Tensor, heads: int) -> Tensor:
            return y.reshape(-1, heads, self.size).transpose(0, 1)

        def rotate(y: Tensor) -> Tensor:
            first, second = y.split(self.size // 2, -1)
            return y * turn[0] + torch.cat([second, first], -1) * turn[1]

        keys = torch.cat([keys, rotate(split(self.k_proj(x), self.groups))], 1)
        values = torch.cat([values, split(self.v_proj(x), self.groups)], 1)
        queries = rotate(split(self.q_proj(x), self.heads)).reshape(self.groups, -1, self.size)
        weights = torch.softmax(queries * self.size**-0.5 @ keys.transpose(1, 2) + mask, -1)
        mixed = (weights @ values).reshape(self.heads, -1, self.size).transpose(0, 1)
        return self.o_proj(mixed.reshape(1, -1, self.heads * self.size)), keys, values


class GatedMLP(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        width, inner = config["hidden_size"], config["intermediate_size"]
        self.gate_proj = nn.Linear(width, inner, bias=False)
        self.up_proj = nn.Linear(width, inner, bias=False)
        self.down_proj = nn.Linear(inner, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.down_proj(F.silu(self.gate_proj(x)) * self.up_proj(x))


class DecoderLayer(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.input_layernorm, self.self_attn = RMSNorm(config), GroupedAttention(config)
        self.post_attention_layernorm, self.mlp = RMSNorm(config), GatedMLP(config)

    def forward(self, x: Tensor, *attention: Any) -> tuple[Tensor, Tensor, Tensor]:
        mixed, keys, values = self.self_attn(self.input_layernorm(x), *attention)
        x = x + mixed
        return x + self.mlp(self.post_attention_layernorm(x)), keys, values


class Decoder(nn.Module):
    """One step over a tree of tokens, so that sentences with a common start share its work.

    All tokens sit in one cache. The caller says where each new one stands in its sentence and
    which others it may see.
    """

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.layers = nn.ModuleList(
            DecoderLayer(config) for _ in range(config["num_hidden_layers"])
        )
        self.norm = RMSNorm(config)
        self.lm_head = nn.Linear(config["hidden_size"], config["vocab_size"], bias=False)

    @classmethod
    def load(cls, folder: Path) -> "Decoder":
        prefixes = {"lm_head": "lm_head", "": "model.text_model."}
        return pretrained(lambda: cls(_config(folder)["text_config"]), folder, prefixes)

    def forward(
        self, tokens: Tensor, positions: Tensor, visible: Tensor, wanted: Tensor, *cache: Tensor
    ) -> tuple[Tensor, ...]:
        """Logits after each `wanted` new token, then the longer cache.

        tokens: rows of the word table (new, width). visible: bool (new, cached + new).
        cache: each layer's keys, then its values, (groups, cached, head size).
        """
        config, size = self.config, self.config["head_dim"]
        theta = (config.get("rope_parameters") or config)["rope_theta"]  # moved in transformers 5
        rates = theta ** -(torch.arange(0, size, 2, device=tokens.device) / size)
        angles = positions[:, None].float() * rates
        turn = angles.cos().repeat(1, 2), torch.cat([-angles.sin(), angles.sin()], -1)
        share = config["num_attention_heads"] // config["num_key_value_heads"]
        mask = torch.where(visible, 0.0, -1e9).repeat(share, 1)
        x, longer = tokens[None], []
        for layer, keys, values in zip(self.layers, cache[::2], cache[1::2], strict=True):
            x, keys, values = layer(x, turn, mask, keys, values)
            longer += [keys, values]
        return self.lm_head(self.norm(x[:, wanted]))[0], *longer
