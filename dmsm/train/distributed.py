"""Training under `torchrun`. With one process, each of these does nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed.nn.functional import all_gather

from dmsm.errors import DmsmError
from dmsm.runtime.devices import device
from dmsm.runtime.streams import cores

PATIENCE = timedelta(hours=24)  # the others wait while the first process computes features


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def world() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def _local() -> int:
    return int(os.environ.get("LOCAL_WORLD_SIZE", "1"))


@contextmanager
def process_group() -> Iterator[None]:
    if int(os.environ.get("WORLD_SIZE", "1")) == 1 or dist.is_initialized():
        yield
        return
    if device() == "mps" or (device() == "cuda" and _local() > torch.cuda.device_count()):
        raise DmsmError("Each process needs a CUDA GPU of its own, or else DMSM_DEVICE=cpu.")
    if device() == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl" if device() == "cuda" else "gloo", timeout=PATIENCE)
    try:
        yield
    finally:
        dist.destroy_process_group()


@contextmanager
def leader_first() -> Iterator[None]:
    """The first process runs the block before the others, who then find its caches filled."""
    if rank() > 0:
        dist.barrier()
    if rank() > 0 or world() == 1:
        yield
        return
    share = cores()
    os.environ["OMP_NUM_THREADS"] = str(share * _local())  # the others' cores are idle
    yield
    os.environ["OMP_NUM_THREADS"] = str(share)
    dist.barrier()


def require_same_epoch(epoch: int) -> None:
    if world() > 1:
        dist.all_reduce(ends := torch.tensor([epoch, -epoch], device=device()), dist.ReduceOp.MAX)
        if ends.sum():
            raise DmsmError("To resume, every machine must see the output folder. Share it.")


def replicated(module: nn.Module) -> nn.Module:
    if world() == 1:
        return module
    # A batch need not touch every domain's tower.
    return nn.parallel.DistributedDataParallel(module, find_unused_parameters=True)


def gathered(vectors: Tensor) -> Tensor:
    """Every process's rows.

    All then compute the same loss. Going back, this sums their gradients and
    DistributedDataParallel averages them, which leaves the gradient of one process.
    """
    return torch.cat(all_gather(vectors.contiguous())) if world() > 1 else vectors
