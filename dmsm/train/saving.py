"""Writing a trained model's files."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor

from dmsm.data.splits import hashes
from dmsm.errors import DmsmError
from dmsm.files import fingerprint, replacing, write_json, write_text
from dmsm.runtime import runs
from dmsm.runtime.checkpoints import WEIGHTS
from dmsm.train.task import Task


def save_tensors(
    state: Mapping[str, Tensor], path: Path, notes: dict[str, str] | None = None
) -> None:
    try:
        with replacing(path) as draft:
            save_file({name: value.contiguous() for name, value in state.items()}, draft, notes)
            draft.chmod(path.parent.stat().st_mode & 0o666)  # safetensors makes it private
    except SafetensorError as error:
        raise DmsmError(f"Cannot write {path}: {error}. Mend that and run this again.") from None


def save_model(task: Task, folder: Path) -> None:
    task.finish(folder)
    save_tensors(task.towers.state_dict(), folder / WEIGHTS)
    write_json(folder / runs.VOCABULARY, task.hasher.vocabulary)
    np.save(folder / runs.SEEN, np.unique(hashes(task.seen)))
    write_text(folder / "config.yaml", task.settings.as_yaml())
    vocabulary = fingerprint(task.hasher.vocabulary)
    write_json(
        folder / runs.CONFIG, {"dmsm_format": runs.FORMAT, **task.config, "vocabulary": vocabulary}
    )
