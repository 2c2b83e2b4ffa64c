"""The one vector store: the search index's vectors and training's feature cache alike."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np

from dmsm.database import COMMIT_SECONDS, connect, select_in
from dmsm.digests import photo_digests, text_digest
from dmsm.errors import UnreadableImage
from dmsm.files import StrPath, cache_dir
from dmsm.progress import track
from dmsm.runtime.encoders import Encoded, Encoder, HeadEncoder
from dmsm.runtime.streams import batched

Spread = Callable[[Encoder, Sequence[Any]], Iterable[tuple[int, Encoded]]]
"""Encodes items, and yields each result with its item's position, in any order."""

SCHEMA = "CREATE TABLE IF NOT EXISTS vectors (digest BLOB NOT NULL UNIQUE, vector BLOB NOT NULL)"
READ_ROWS = 4096
FEW = 64  # texts, which need no progress bar


def here(encoder: Encoder, items: Sequence[Any]) -> Iterable[tuple[int, Encoded]]:
    return enumerate(encoder.stream(items))


def as_matrix(blobs: Sequence[bytes]) -> np.ndarray:
    width = len(blobs[0]) // 4 if blobs else 0
    return np.frombuffer(bytearray().join(blobs), "<f4").reshape(len(blobs), width)


class Store:
    """One encoder's vectors, keyed by the digest of what was encoded."""

    def __init__(self, encoder: Encoder, home: Path | None = None) -> None:
        self.encoder, self.home = encoder, home or cache_dir()
        self.path = self.home / "vectors" / f"{encoder.fingerprint}.sqlite"

    def connect(self) -> AbstractContextManager[sqlite3.Connection]:
        return connect(self.path, SCHEMA)

    def missing(self, items: Mapping[bytes, Any]) -> dict[bytes, Any]:
        with self.connect() as db:
            query = "SELECT digest FROM vectors WHERE digest IN ({})"
            held = {digest for (digest,) in select_in(db, query, list(items))}
        return {digest: item for digest, item in items.items() if digest not in held}

    def add(
        self, items: Mapping[bytes, Any], label: str, spread: Spread = here
    ) -> dict[bytes, UnreadableImage]:
        """Encode and keep the items that are not yet held. Returns those that failed."""
        if not (items := self.missing(items)):
            return {}
        digests, failed = list(items), {}
        results: Iterable[tuple[int, Encoded]]
        if isinstance(self.encoder, HeadEncoder):
            base = Store(self.encoder.base, self.home)
            failed = base.add(items, label, spread)
            digests = [digest for digest in digests if digest not in failed]
            results = enumerate(self.encoder.apply(base.stream(digests)))
        else:
            results = spread(self.encoder, list(items.values()))
        fresh: dict[bytes, bytes] = {}
        due = time.monotonic() + COMMIT_SECONDS
        try:
            for at, vector in track(results, label, len(digests)) if label else results:
                if isinstance(vector, UnreadableImage):
                    failed[digests[at]] = vector
                else:
                    fresh[digests[at]] = vector.astype("<f4").tobytes()
                if time.monotonic() > due:
                    failed |= self._keep(fresh, items)
                    fresh, due = {}, time.monotonic() + COMMIT_SECONDS
        finally:
            failed |= self._keep(fresh, items)
        return failed

    def _keep(
        self, fresh: dict[bytes, bytes], items: Mapping[bytes, Any]
    ) -> dict[bytes, UnreadableImage]:
        """Store vectors, except of files edited since their digest was taken."""
        paths = {d: items[d].path for d in fresh if isinstance(items[d], PhotoFile)}
        now = photo_digests(list(paths.values()), self.home) if paths else []
        edited = {
            before: UnreadableImage(path, "it changed while it was being read")
            for (before, path), after in zip(paths.items(), now, strict=True)
            if before != after
        }
        with self.connect() as db:
            rows = (row for row in fresh.items() if row[0] not in edited)
            db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
        return edited

    def stream(self, digests: Sequence[bytes]) -> Iterator[np.ndarray]:
        for part in batched(digests, READ_ROWS):
            with self.connect() as db:
                query = "SELECT digest, vector FROM vectors WHERE digest IN ({})"
                found = dict(select_in(db, query, part))
            yield from as_matrix([found[digest] for digest in part])

    def get(self, digests: Sequence[bytes]) -> np.ndarray:
        matrix = np.empty((0, 0), np.float32)
        for at, vector in enumerate(self.stream(digests)):
            if at == 0:
                matrix = np.empty((len(digests), len(vector)), np.float32)
            matrix[at] = vector
        return matrix

    def add_photos(
        self, paths: Sequence[StrPath], spread: Spread = here
    ) -> tuple[list[bytes | UnreadableImage], int]:
        """Each photo's digest or failure, and how many of the photos had to be encoded."""
        names = [os.path.abspath(path) for path in paths]
        digests = photo_digests(names, self.home)
        pairs = zip(digests, names, strict=True)
        new = self.missing({d: PhotoFile(name) for d, name in pairs if isinstance(d, bytes)})
        failed = self.add(new, "Embedding photos", spread)
        results = [failed.get(d, d) if isinstance(d, bytes) else d for d in digests]
        return results, sum(digest in new for digest in results)

    def photos(self, paths: Sequence[StrPath]) -> tuple[np.ndarray, dict[int, str]]:
        """The vectors of the readable photos, and by position why each other one has none."""
        results, _ = self.add_photos(paths)
        skipped = {at: r.reason for at, r in enumerate(results) if isinstance(r, UnreadableImage)}
        return self.get([digest for digest in results if isinstance(digest, bytes)]), skipped

    def photo(self, path: StrPath) -> np.ndarray:
        [result], _ = self.add_photos([path])
        if isinstance(result, UnreadableImage):
            raise result
        return self.get([result])[0]

    def texts(self, texts: Sequence[str]) -> np.ndarray:
        """The vectors of texts; those of a slow encoder are kept for next time."""
        if self.encoder.quick:
            return self.encoder(texts)
        digests = [text_digest(text) for text in texts]
        self.add(dict(zip(digests, texts, strict=True)), "Embedding texts" * (len(texts) > FEW))
        return self.get(digests)


class PhotoFile(os.PathLike[str]):
    """A path that cannot be mistaken for a text, in less memory than a `Path`."""

    __slots__ = ("path",)

    def __init__(self, path: str) -> None:
        self.path = path

    def __fspath__(self) -> str:
        return self.path
