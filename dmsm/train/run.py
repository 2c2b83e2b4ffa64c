"""A whole run: read, fit, save, test, and put the result in place."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, replace
from itertools import count
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from dmsm.data.generated import generated_set
from dmsm.errors import DmsmError
from dmsm.files import fingerprint, remove, write_json
from dmsm.progress import say
from dmsm.runtime.model import load
from dmsm.runtime.runs import CONFIG, is_run
from dmsm.runtime.streams import cores
from dmsm.train import distributed
from dmsm.train.loop import best_epoch, fit
from dmsm.train.photos import PhotoTask
from dmsm.train.plot import plot_history
from dmsm.train.saving import save_model
from dmsm.train.settings import Settings
from dmsm.train.task import Metrics, Task
from dmsm.train.texts import TextTask
from dmsm.train.views import ViewsTask

SCRATCH = ".unfinished"
CLEAR_GAIN = 1.25  # times chance on val; below it a run has learned nothing


@dataclass(frozen=True)
class Result:
    folder: Path
    metrics: Metrics
    example: list[str]  # the arguments of a command that uses the model


def make_task(settings: Settings) -> Task:
    path = settings.data or generated_set(settings.kind)
    if not settings.data:
        say(f"No data.path was given, so this trains on a small generated set: {path}")
    if not path.exists():
        raise DmsmError(f"data.path={path} does not exist.")
    torch.manual_seed(settings.seed)
    return {"photos": PhotoTask, "text": TextTask, "views": ViewsTask}[settings.kind](
        settings, path
    )


def _output(settings: Settings) -> Path:
    if settings.output is None:
        stem = f"{settings.data.absolute().stem}-" if settings.data else ""
        names = (f"{stem}{settings.model}{f'-{n}' if n > 1 else ''}" for n in count(1))
        return next(path for name in names if not _occupied(path := Path("runs", name)))
    if _occupied(settings.output):
        if not is_run(settings.output):
            raise DmsmError(f"output={settings.output} holds other files. Name a new folder.")
        if not settings.overwrite:
            raise DmsmError(
                f"output={settings.output} holds a finished model. "
                "Name another folder, or add overwrite=true."
            )
    return settings.output


def _occupied(folder: Path) -> bool:
    """Whether it holds anything besides what an unfinished run left."""
    unfinished = (folder / SCRATCH / "model" / CONFIG).exists() and not (folder / CONFIG).exists()
    return folder.exists() and not unfinished and bool(set(os.listdir(folder)) - {SCRATCH})


@contextmanager
def _claimed(scratch: Path) -> Iterator[None]:
    scratch.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(scratch / "lock", timeout=0):
            yield
            shutil.rmtree(scratch, ignore_errors=True)  # Windows keeps the lock's own file
    except Timeout:
        raise DmsmError(
            f"Another run is writing to {scratch.parent}. Name another output."
        ) from None


def train(settings: Settings) -> Result | None:
    """Train and write a model. Under `torchrun`, only the first process gets the result."""
    torch.set_num_threads(cores())
    with distributed.process_group():
        output, leader = _output(settings), distributed.rank() == 0
        with distributed.leader_first():
            task = make_task(settings)
        # Only the same settings on the same data may resume.
        same = replace(settings, output=None, overwrite=False)
        scratch = output / SCRATCH / fingerprint(asdict(same), task.seen, task.pairs_digest)
        with _claimed(output / SCRATCH) if leader else nullcontext():
            _output(replace(settings, output=output))  # another run may have finished meanwhile
            history = fit(task, scratch)
            if not leader:
                return None
            task.zero_grad()
            save_model(task, draft := _fresh(scratch / "model"))
            plot_history(history, task.chance, draft / "learning-curve.png")
            test, baselines = task.test(load(draft))
            best = best_epoch(history)
            learned = history[best].val > max(history[0].val, CLEAR_GAIN * task.chance)
            metrics = {"test": test, "baselines": baselines, "learned": learned, "best_epoch": best}
            write_json(draft / "metrics.json", metrics | {"history": list(map(asdict, history))})
            _publish(draft, output)
    example = task.example(settings.data or generated_set(settings.kind))
    return Result(output, metrics, [*example, "--model", str(output)])


def _fresh(folder: Path) -> Path:
    remove(folder)
    folder.mkdir(parents=True)
    return folder


def _publish(draft: Path, output: Path) -> None:
    """Move the files in, `config.json` last: a folder is a model only once it has one."""
    remove(ready := output / SCRATCH / "model")
    draft.replace(ready)
    remove(output / CONFIG)
    for path in sorted(ready.iterdir(), key=lambda path: path.name == CONFIG):
        remove(output / path.name)
        path.replace(output / path.name)
