"""Filling a module from a safetensors checkpoint."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import torch
from safetensors import safe_open
from torch import nn

M = TypeVar("M", bound=nn.Module)


def pretrained(build: Callable[[], M], folder: Path, prefixes: dict[str, str]) -> M:
    """Build a large module without initialising it, and `fill` it."""
    with torch.device("meta"):
        module = build()
    return fill(module, folder, prefixes)


def fill(module: M, folder: Path, prefixes: dict[str, str]) -> M:
    """Read a module's weights, and no others, from `folder` as float32.

    `prefixes` maps the start of the module's parameter names to the start of the
    checkpoint's; the first match applies.
    """

    def stored(name: str) -> str:
        ours = next(prefix for prefix in prefixes if name.startswith(prefix))
        return prefixes[ours] + name.removeprefix(ours)

    with safe_open(folder / "model.safetensors", "pt") as file:
        state = {
            name: file.get_tensor(stored(name)).to(like.dtype)
            for name, like in module.state_dict().items()
        }
    module.load_state_dict(state, assign=True)
    return module.eval().requires_grad_(False)
