"""The one training loop: AdamW on a one-cycle schedule, keeping the epoch that is best on val."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, nn

from dmsm.errors import DmsmError
from dmsm.progress import say, track
from dmsm.runtime.devices import device
from dmsm.runtime.gpu import mixed_precision
from dmsm.train.distributed import gathered, rank, replicated, require_same_epoch, world
from dmsm.train.loss import softmax_loss
from dmsm.train.saving import save_tensors
from dmsm.train.task import Task
from towers.heads import Head

WARM_UP = 0.15  # of the steps
BACKBONE_LR = 0.02  # of the learning rate, for a pretrained network being fine-tuned


@dataclass(frozen=True)
class Epoch:
    loss: float | None  # None for the untrained start
    val: float


def batches(groups: np.ndarray, size: int, together: int, seed: int) -> Iterator[np.ndarray]:
    """Endless shuffled batches of row numbers, in which up to `together` of a group adjoin."""
    random = np.random.default_rng(seed)
    while True:
        rows = np.lexsort((random.random(len(groups)), groups))
        place = np.arange(len(rows)) - np.searchsorted(groups[rows], groups[rows])
        bunches = np.cumsum(place % together == 0)
        rows = rows[np.argsort(random.random(bunches[-1] + 1)[bunches], kind="stable")]
        yield from rows[: len(rows) // size * size].reshape(-1, size)


def batch_loss(task: Task, network: nn.Module, rows: np.ndarray, draws: torch.Generator) -> Tensor:
    """The loss of a global batch, of which each process encodes a part."""
    schedule = task.settings.train
    with mixed_precision(device()):
        sides = network(np.split(rows, world())[rank()])
    left, right = map(gathered, sides)
    related = torch.as_tensor(task.related(rows), device=left.device)
    directions = (
        (1 - schedule.reverse, left, right, related, task.log_prior(rows)),
        (schedule.reverse, right, left, related.T, 0.0),
    )
    gamma = schedule.gamma * task.members  # a member's part of a cosine is that much smaller
    losses = [
        weight * softmax_loss(*parts, mask, gamma, schedule.negatives, prior, draws)
        for weight, a, b, mask, prior in directions
        if weight
        for parts in zip(a.chunk(task.members, 1), b.chunk(task.members, 1), strict=True)
    ]
    return torch.stack(losses).sum() / task.members


def _optimizer(task: Task) -> torch.optim.AdamW:
    schedule, groups = task.settings.train, []
    for name, part in (*task.towers.items(), *task.named_children()):
        if name != "towers":
            lr = schedule.head_lr if isinstance(part, Head) else schedule.lr
            lr *= BACKBONE_LR if name == "backbone" else 1
            groups.append({"params": [p for p in part.parameters() if p.requires_grad], "peak": lr})
    return torch.optim.AdamW(groups, weight_decay=schedule.weight_decay, fused=True)


def _one_cycle(progress: float) -> float:
    if progress < WARM_UP:
        return progress / WARM_UP
    return float(1 + np.cos(np.pi * (progress - WARM_UP) / (1 - WARM_UP))) / 2


def fit(task: Task, scratch: Path) -> list[Epoch]:
    """Train, and leave `task` at its best epoch. A rerun goes on from what `scratch` holds."""
    schedule, seed = task.settings.train, task.settings.seed
    size = min(schedule.batch, len(task.groups)) // world() * world()
    if size < 2:
        raise DmsmError(f"A batch of {size} has no negatives. Add pairs, or raise train.batch.")
    steps = max(len(task.groups) // size, -(-schedule.min_steps // schedule.epochs))
    optimizer = _optimizer(task.to(device()))
    history = _resume(task, optimizer, scratch)
    require_same_epoch(len(history))
    network = replicated(task)

    for epoch in range(len(history), schedule.epochs + 1):
        # Seeding each epoch makes a resumed run equal to an unbroken one.
        shared, own = np.random.SeedSequence([seed, epoch]).generate_state(1 + world())[
            [0, 1 + rank()]
        ]
        torch.manual_seed(int(own))
        draws, losses = torch.Generator().manual_seed(int(shared)), []
        todo = islice(batches(task.groups, size, schedule.together, shared), steps if epoch else 0)
        task.train()
        for step, rows in enumerate(track(todo, f"Epoch {epoch}", steps)):
            for group in optimizer.param_groups:
                group["lr"] = group["peak"] * _one_cycle(
                    (epoch - 1 + (step + 0.5) / steps) / schedule.epochs
                )
            optimizer.zero_grad()
            (loss := batch_loss(task, network, rows, draws)).backward()
            if schedule.clip:
                nn.utils.clip_grad_norm_(task.parameters(), schedule.clip)
            optimizer.step()
            losses.append(loss.item())
        if not np.isfinite(losses).all():
            raise DmsmError(f"Training diverged in epoch {epoch}. Lower train.lr.")
        history.append(Epoch(float(np.mean(losses)) if losses else None, task.eval().validate()))
        if rank() == 0:
            state = f"loss {history[-1].loss:.3f}" if epoch else "untrained"
            say(f"Epoch {epoch} of {schedule.epochs}: {state}, val MRR {history[-1].val:.4f}")
            _checkpoint(task, optimizer, history, scratch)
    if rank() == 0:
        task.load_state_dict(load_file(scratch / "best.safetensors"))
    task.eval()
    return history


def best_epoch(history: list[Epoch]) -> int:
    """The last of the best, since on a small val set a tie is common and training helps."""
    return max(range(len(history)), key=lambda epoch: (history[epoch].val, epoch))


def _checkpoint(
    task: Task, optimizer: torch.optim.Optimizer, history: list[Epoch], scratch: Path
) -> None:
    if best_epoch(history) == len(history) - 1:
        save_tensors(task.state_dict(), scratch / "best.safetensors")
    moments = optimizer.state_dict()["state"]
    state = {f"{at} {name}": value for at in moments for name, value in moments[at].items()}
    notes = {"history": json.dumps(list(map(asdict, history)))}
    save_tensors(task.state_dict() | state, scratch / "last.safetensors", notes)


def _resume(task: Task, optimizer: torch.optim.Optimizer, scratch: Path) -> list[Epoch]:
    if not (path := scratch / "last.safetensors").exists():
        return []
    saved = optimizer.state_dict()
    with safe_open(path, "pt") as file:
        history = [Epoch(**epoch) for epoch in json.loads(file.metadata()["history"])]
        task.load_state_dict({name: file.get_tensor(name) for name in task.state_dict()})
        for key in set(file.keys()) - set(task.state_dict()):
            at, name = key.split()
            saved["state"].setdefault(int(at), {})[name] = file.get_tensor(key).clone()
    optimizer.load_state_dict(saved)
    say(f"Resuming after epoch {len(history) - 1}.")
    return history
