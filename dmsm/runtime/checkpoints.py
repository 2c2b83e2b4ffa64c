"""Pretrained checkpoints: found, downloaded once, and known by their content."""

import json
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from dmsm.digests import file_digest
from dmsm.errors import DmsmError
from dmsm.files import cache_dir, fingerprint, write_text
from dmsm.progress import notify, say

SIGLIP2 = "google/siglip2-base-patch16-224"
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"

WEIGHTS = "model.safetensors"
FILES = {  # what each family needs
    "siglip": ["config.json", "tokenizer.model", WEIGHTS],
    "idefics3": ["config.json", "tokenizer.json", WEIGHTS],
    "resnet": ["config.json", WEIGHTS],
}


@dataclass(frozen=True)
class Checkpoint:
    """A folder with `config.json` and `model.safetensors`."""

    folder: Path

    @cached_property
    def config(self) -> dict[str, Any]:
        try:
            return json.loads((self.folder / "config.json").read_bytes())
        except ValueError:
            raise DmsmError(f"{self.folder} has a damaged config.json. Copy it again.") from None

    @cached_property
    def digest(self) -> str:
        return fingerprint(file_digest(self.folder / WEIGHTS).hex(), self.config)

    def table(self, name: str) -> "Table":
        return Table(self.folder / WEIGHTS, name)


class Table:
    """A matrix in a safetensors file, mapped from disk: a look-up reads only its rows.

    The safetensors library can neither gather rows nor give bfloat16 without torch.
    """

    def __init__(self, path: Path, name: str) -> None:
        try:
            with path.open("rb") as file:
                length = int.from_bytes(file.read(8), "little")
                entry = json.loads(file.read(min(length, 2**27)))[name]
            dtype = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}[entry["dtype"]]
            start = 8 + length + entry["data_offsets"][0]
            self._rows = np.asarray(np.memmap(path, dtype, "r", start, tuple(entry["shape"])))
        except (ValueError, KeyError):
            raise DmsmError(f"{path} is damaged or incomplete. Copy it again.") from None

    def __getitem__(self, ids: Any) -> np.ndarray:
        rows = self._rows[ids]
        if rows.dtype == np.uint16:  # bfloat16 is the top half of a float32
            return (rows.astype(np.uint32) << 16).view(np.float32)
        return rows.astype(np.float32, copy=False)

    def sums(self, ids: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """The sum of the rows `ids[starts[i]:starts[i + 1]]`, for each `i`."""
        sizes = np.diff(starts)
        sums = np.empty((len(sizes), self._rows.shape[1]), np.float32)
        for size in np.unique(sizes):
            alike = np.flatnonzero(sizes == size)
            for part in np.array_split(alike, 1 + len(alike) * size // 512):  # within the cache
                sums[part] = self[ids[starts[part, None] + np.arange(size)]].sum(1)
        return sums


def find_checkpoint(name: str, family: str) -> Checkpoint:
    """`name` is a local folder or a Hugging Face id. Only its first use touches the network."""
    folder = Path(name).absolute() if os.path.isdir(name) else _fetch(name, FILES[family])
    if missing := [file for file in FILES[family] if not (folder / file).exists()]:
        raise DmsmError(f"{name} is not a {family} checkpoint: it has no {missing[0]}.")
    checkpoint = Checkpoint(folder)
    found = checkpoint.config.get("model_type") or checkpoint.config.get("architecture", "")
    if not (found == family or (family == "resnet" and found.removeprefix(family).isdigit())):
        raise DmsmError(f"{name} is a {found!r} checkpoint; name one of the {family} family.")
    return checkpoint


def _fetch(name: str, files: list[str]) -> Path:
    # Remembering the folder spares every later command the import of the Hub's client.
    note = cache_dir() / "checkpoints" / fingerprint(name)
    if note.exists() and ((folder := Path(note.read_text("utf-8"))) / WEIGHTS).exists():
        return folder

    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.utils.tqdm import tqdm

    class Bar(tqdm):
        received = 0  # a bar that is not drawn keeps no count

        def update(self, n: Any = 1) -> Any:
            self.received += n
            notify(f"Downloading {name}", self.received / self.total if self.total else None)
            return super().update(n)

    try:
        for file in files:
            if not isinstance(path := try_to_load_from_cache(name, file), str):
                say(f"Downloading {file} of {name}. This happens once.")
                path = hf_hub_download(name, file, tqdm_class=Bar)
    except Exception as error:  # the Hub's client raises its own, its transport's and the OS's
        cause = getattr(error, "strerror", None) or type(error).__name__
        raise DmsmError(
            f"Cannot download {name} ({cause}). Check the name and your connection to "
            f"huggingface.co, or put its {', '.join(files)} in a folder and name that instead."
        ) from None
    folder = Path(str(path)).parent
    write_text(note, str(folder))
    return folder
