"""The folder that training writes: safetensors and JSON, with a format version.

`config.json` has the `kind` of model ("photos", "text" or "views"), the `towers` as class names
with their arguments and `members`, and the frozen checkpoints under them as `features`.
"""

import json
from collections.abc import Mapping
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dmsm.errors import DmsmError
from dmsm.files import fingerprint
from dmsm.runtime.checkpoints import WEIGHTS, Checkpoint
from towers.hashing import Hasher

if TYPE_CHECKING:
    from torch import nn

FORMAT = 1
CONFIG = "config.json"
VOCABULARY = "vocabulary.json"
BANK = "captions.json"  # a photo model's training captions
CATALOG = "catalog.json"  # a multi-view model's items and users
ITEM_VECTORS = "items.npy"
SEEN = "seen.npy"  # hashes of the photos, queries or users in train and val
EXEMPLARS = "exemplars.npy"  # frozen features of some training photos
BACKBONE = "backbone"  # a fine-tuned CNN


def build_tower(spec: Mapping[str, Any]) -> "nn.Module":
    """Make the class that `_target_` names. Only `towers` is searched: a folder runs no code."""
    from torch import nn

    from towers.ensemble import ensemble

    arguments = dict(spec)
    members = arguments.pop("members", 1)
    module, _, name = arguments.pop("_target_").rpartition(".")
    try:
        kind = getattr(import_module(module), name) if module.startswith("towers.") else None
        if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
            raise ValueError("it is not a network in `towers`")
        return ensemble([kind(**arguments) for _ in range(members)])
    except (ImportError, AttributeError, TypeError, ValueError, RuntimeError) as error:
        raise DmsmError(f"Cannot build {spec['_target_']}: {error}.") from None


class Run(Checkpoint):
    @classmethod
    def open(cls, folder: Path) -> "Run":
        run = cls(folder.absolute())
        if run.config["dmsm_format"] > FORMAT:
            raise DmsmError(f"{folder} was written by a newer dmsm. Upgrade dmsm to use it.")
        return run

    def read(self, name: str) -> Any:
        return json.loads((self.folder / name).read_bytes())

    @cached_property
    def hasher(self) -> Hasher:
        vocabulary = self.read(VOCABULARY)
        if fingerprint(vocabulary) != self.config["vocabulary"]:
            raise DmsmError(
                f"{self.folder / VOCABULARY} is not this model's. Copy the whole folder."
            )
        return Hasher(vocabulary)

    @cached_property
    def exemplars(self) -> np.ndarray:
        return np.load(self.folder / EXEMPLARS).astype(np.float32)

    def tower(self, name: str) -> "nn.Module":
        from towers.weights import fill

        # Built for real: initialising on the meta device costs seconds of imports.
        return fill(build_tower(self.config["towers"][name]), self.folder, {"": f"{name}."})


def is_run(folder: Path) -> bool:
    if not ((folder / CONFIG).exists() and (folder / WEIGHTS).exists()):
        return False
    return "dmsm_format" in Checkpoint(folder).config
