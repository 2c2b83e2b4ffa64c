"""A searchable collection: a folder of photos, or a file of documents."""

import os
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dmsm import DEFAULT_MODEL
from dmsm.data.folders import walk_photos
from dmsm.digests import stamp
from dmsm.errors import DmsmError, UnreadableImage
from dmsm.files import StrPath, fingerprint, locked
from dmsm.index.members import EXACT_UP_TO, Members
from dmsm.index.store import Spread, Store, here
from dmsm.runtime.devices import openmp_clash
from dmsm.runtime.encoders import Encoder
from dmsm.runtime.model import Model, ModelLike, load

if TYPE_CHECKING:
    from dmsm.data.images import ImageInput


@dataclass(frozen=True)
class Hit:
    id: str
    score: float
    text: str | None = None  # a document's, or an item's title

    def as_json(self) -> dict[str, str | float]:
        return {name: value for name, value in vars(self).items() if value is not None}


@dataclass(frozen=True)
class Report:
    added: int  # had to be embedded
    reused: int
    removed: int
    total: int
    skipped: Mapping[str, str] = field(default_factory=dict)  # the reason, by id


class Collection(ABC):
    """Safe to search from many threads and processes, also while one of them refreshes it."""

    def __init__(self, path: Path, model: Model, encoder: Encoder, home: Path | None) -> None:
        self.path, self.model, self.store = (
            Path(os.path.realpath(path)),
            model,
            Store(encoder, home),
        )
        self.folder = self.store.home / "collections" / fingerprint(self.path, encoder.fingerprint)
        self.members = Members(self.folder, self.store)

    def refresh(self, ray: str | None = None) -> Report:
        """Bring the index up to date. `ray` is a cluster's address, or "local"."""
        if not self.path.exists():
            raise DmsmError(
                f"{self.path} does not exist. Check the path, and that its drive is in."
            )
        spread: Spread = here
        if ray:
            from dmsm.index.cluster import encode_on

            spread = encode_on(ray)
        with locked(self.folder, f"indexing {self.path}"):
            self.members.drop_if_orphaned()
            report = self._refresh(spread)
            if not (apart := openmp_clash("torch") and report.total > EXACT_UP_TO):
                self.members.compress(report.total)
        if apart:  # a process without torch finds nothing left to embed, and compresses
            command = [sys.executable, "-P", "-m", "dmsm", "index", str(self.path)]
            command += ["--model", self.model.name, "--index", str(self.store.home)]
            subprocess.run(
                command, stdout=subprocess.DEVNULL, env=os.environ | {"DMSM_DEVICE": "cpu"}
            )
        return report

    def search(
        self, query: str | None = None, k: int = 10, like: "ImageInput | None" = None
    ) -> list[Hit]:
        """The best `k` as of the last refresh, for words, for a photo, or for both at once."""
        query = check_query(query, k, like)
        if not self.members.revision():
            raise DmsmError(f"{self.path} has no index for this model yet. Run `dmsm index` on it.")
        parts = [self.model.encode_text(query)[0]] if query else []
        parts += [self.model.encode_image(like)[0]] if like is not None else []
        vector = np.sum(parts, 0)
        return self._search(query, vector / np.linalg.norm(vector), k)

    @abstractmethod
    def _refresh(self, spread: Spread) -> Report: ...

    def _search(self, query: str, vector: np.ndarray, k: int) -> list[Hit]:
        return best(self.members.nearest(vector, k), k)


def check_query(query: str | None, k: int, like: object) -> str:
    if not (query := (query or "").strip()) and like is None:
        raise DmsmError("The query is empty. Give some words, or a photo with --like.")
    if k < 1:
        raise DmsmError(f"k is {k}; ask for at least 1 result.")
    return query


def best(scores: Mapping[str, float], k: int) -> list[Hit]:
    return [Hit(*hit) for hit in sorted(scores.items(), key=lambda hit: (-hit[1], hit[0]))[:k]]


class Photos(Collection):
    def _refresh(self, spread: Spread) -> Report:
        stale, skipped = self.members.stamps(), dict[str, str]()
        changed, unchanged = dict[str, bytes](), 0
        for name, entry in walk_photos(self.path, skipped):
            try:
                mark = stamp(entry.path, entry.stat())
            except OSError as error:
                skipped[name] = str(error.strerror)
                continue
            if stale.pop(mark, None):
                unchanged += 1
            else:
                changed[name] = mark
        names, fresh = sorted(changed), []
        digests, added = self.store.add_photos([os.path.join(self.path, n) for n in names], spread)
        for name, digest in zip(names, digests, strict=True):
            if isinstance(digest, UnreadableImage):
                skipped[name] = digest.reason
            else:
                fresh.append((name, changed[name], digest))
        removed, total = self.members.update(stale.values(), fresh), unchanged + len(fresh)
        return Report(added, total - added, removed, total, skipped)


def open_index(
    path: StrPath, model: ModelLike = DEFAULT_MODEL, index: StrPath | None = None
) -> Collection:
    """The collection at `path` under a model. Keep it to search many times without reloading.

    `index` is the folder for everything derived from it; the default is the user's cache.
    """
    model, home = load(model), Path(index).absolute() if index else None
    if model.kind == "text":
        from dmsm.index.documents import Documents

        return Documents(Path(path), model, model.text_encoder("document"), home)
    return Photos(Path(path), model, model.image_encoder(), home)
