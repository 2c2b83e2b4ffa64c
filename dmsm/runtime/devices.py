"""Choosing where networks run, without importing torch on a machine that has no GPU."""

import os
import platform
import shutil
import sys
from functools import cache

from dmsm.errors import DmsmError


def openmp_clash(other: str) -> bool:
    """On macOS, torch and FAISS each bring an OpenMP, and a process with both can crash."""
    return sys.platform == "darwin" and other in sys.modules


@cache
def device() -> str:
    """`DMSM_DEVICE` if it is set, else "cuda" or "mps" if there is one, else "cpu"."""
    if chosen := os.environ.get("DMSM_DEVICE"):
        if chosen not in ("cpu", "cuda", "mps"):
            raise DmsmError(f"DMSM_DEVICE is {chosen!r}; set it to cpu, cuda or mps.")
        return chosen
    apple = sys.platform == "darwin" and platform.machine() == "arm64"
    if not (apple or shutil.which("nvidia-smi")):
        return "cpu"

    import torch

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"
