"""Running a torch module on a GPU behind the same calls as an export."""

import threading
from typing import Any

import numpy as np
import torch
from torch import nn


def mixed_precision(device: str) -> torch.autocast:
    """bfloat16 where a GPU has it. It has float32's range, so nothing needs rescaling."""
    native = device == "mps" or (device == "cuda" and torch.cuda.is_bf16_supported(False))
    return torch.autocast(device, torch.bfloat16, enabled=native)


class TorchNetwork:
    def __init__(self, module: nn.Module, device: str) -> None:
        self.module, self.device = module.to(device), device
        self._lock = threading.Lock()  # Apple's backend is not safe across threads

    def __call__(self, *inputs: Any) -> list[Any]:
        with self._lock, torch.inference_mode(), mixed_precision(self.device):
            tensors = [
                torch.tensor(x, device=self.device) if isinstance(x, np.ndarray) else x
                for x in inputs
            ]
            outputs = self.module(*tensors)
            first, *state = outputs if isinstance(outputs, tuple) else (outputs,)
            return [first.float().cpu().numpy(), *state]
