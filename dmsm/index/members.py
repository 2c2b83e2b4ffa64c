"""What a collection holds now, and which of its members are nearest to a query.

Small collections are searched exactly. Large ones get compressed codes; members that are newer
than the codes are searched exactly until there are enough of them to be worth appending.
"""

import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dmsm.database import connect, select_in
from dmsm.index.store import Store
from dmsm.progress import track
from dmsm.runtime.devices import openmp_clash

if TYPE_CHECKING:
    from dmsm.index.codes import Codes

SCHEMA = """
    CREATE TABLE IF NOT EXISTS members
        (id INTEGER PRIMARY KEY AUTOINCREMENT, name BLOB UNIQUE, stamp BLOB, digest BLOB);
    CREATE TABLE IF NOT EXISTS revisions (number INTEGER PRIMARY KEY)
"""
EXACT_UP_TO = 20_000
UNCODED_UP_TO = 2_000
SHORTLIST = 40  # and three more for each result wanted
PART = 16_384


@dataclass(frozen=True)
class _Snapshot:
    revision: int
    codes: "Codes | None"
    ids: np.ndarray  # of the members that the codes lack
    vectors: np.ndarray


class Members:
    def __init__(self, folder: Path, store: Store) -> None:
        self._path, self._codes_path = folder / "members.sqlite", folder / "codes.npz"
        self._store, self._lock = store, threading.Lock()
        self._snapshot: _Snapshot | None = None

    def _connect(self) -> AbstractContextManager[sqlite3.Connection]:
        return connect(self._path, SCHEMA)

    def revision(self) -> int:
        """Grows with each change. It is 0 for a collection that was never indexed."""
        if not self._path.exists():
            return 0
        with self._connect() as db:
            return db.execute("SELECT max(number) FROM revisions").fetchone()[0] or 0

    def stamps(self) -> dict[bytes, int]:
        with self._connect() as db:
            return dict(db.execute("SELECT stamp, id FROM members"))

    def names(self, count: int) -> list[str]:
        with self._connect() as db:
            rows = db.execute("SELECT name FROM members ORDER BY name LIMIT ?", (count,))
            return [os.fsdecode(name) for (name,) in rows]

    def drop_if_orphaned(self) -> None:
        """Forget the members if the store was deleted under them, so that they are added anew."""
        with self._connect() as db:
            sample = dict(db.execute("SELECT digest, id FROM members LIMIT 32"))
        if self._store.missing(sample):
            self.update(self.stamps().values(), [])

    def holds(self, name: str) -> bool:
        with self._connect() as db:
            query = "SELECT 1 FROM members WHERE name = ?"
            return bool(db.execute(query, (os.fsencode(name),)).fetchone())

    def update(self, stale: Iterable[int], fresh: Sequence[tuple[str, bytes, bytes]]) -> int:
        """Swap `stale` ids for `fresh` (name, stamp, digest) at once. Returns how many left."""
        stale, first = set(stale), self.revision() == 0
        with self._connect() as db:
            for name, stamp, digest in fresh:
                key = os.fsencode(name)
                old = db.execute("SELECT id, digest FROM members WHERE name = ?", (key,)).fetchone()
                stale.discard(old and old[0])
                same = old[0] if old and old[1] == digest else None  # which keeps its codes valid
                db.execute("REPLACE INTO members VALUES (?, ?, ?, ?)", (same, key, stamp, digest))
            db.executemany("DELETE FROM members WHERE id = ?", ((at,) for at in stale))
            if stale or fresh or first:
                db.execute("INSERT INTO revisions VALUES (NULL)")
        return len(stale)

    def _parts(self, after: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The ids and vectors of the members above an id."""
        while True:
            with self._connect() as db:
                query = "SELECT id, digest FROM members WHERE id > ? ORDER BY id LIMIT ?"
                if not (rows := db.execute(query, (after, PART)).fetchall()):
                    return
            ids, digests = zip(*rows, strict=True)
            yield np.array(ids), self._store.get(digests)
            after = ids[-1]

    def compress(self, size: int) -> None:
        """Bring the codes up to date, if `size` members need it. The caller holds the lock."""
        if size <= EXACT_UP_TO:
            self._codes_path.unlink(missing_ok=True)
            return
        coded, fitted_to = np.zeros(1, np.int64), 0
        if self._codes_path.exists():
            with np.load(self._codes_path) as file:
                coded, fitted_to = file["ids"], int(file["fitted_to"])
        with self._connect() as db:
            query = "SELECT count(*) FROM members WHERE id > ?"
            (uncoded,) = db.execute(query, (int(coded[-1]),)).fetchone()
        refit = size > 2 * fitted_to or len(coded) + uncoded > 1.25 * size  # grown, or much gone
        if not refit and uncoded <= UNCODED_UP_TO:
            return

        from dmsm.index.codes import TRAINING_VECTORS, Codes

        if refit:
            with self._connect() as db:
                query = "SELECT digest FROM members ORDER BY digest LIMIT ?"  # a random sample
                sample = [digest for (digest,) in db.execute(query, (TRAINING_VECTORS,))]
            codes, after, uncoded = Codes.fit(self._store.get(sample), size), 0, size
        else:
            codes, after = Codes.load(self._codes_path), int(coded[-1])
        codes.add(track(self._parts(after), "Compressing the index", -(-uncoded // PART)))
        codes.save(self._codes_path)
        with self._connect() as db:
            db.execute("INSERT INTO revisions VALUES (NULL)")

    def _current(self) -> _Snapshot:
        with self._lock:
            if (revision := self.revision()) != (self._snapshot and self._snapshot.revision):
                codes = None
                if self._codes_path.exists() and not openmp_clash("torch"):
                    from dmsm.index.codes import Codes

                    codes = Codes.load(self._codes_path)
                parts = list(self._parts(int(codes.ids[-1]) if codes else 0))
                parts = parts or [(np.empty(0), np.empty(0))]
                ids, vectors = map(np.concatenate, zip(*parts, strict=True))
                self._snapshot = _Snapshot(revision, codes, ids, vectors)
            assert self._snapshot
            return self._snapshot

    def _scored(self, query: np.ndarray, column: str, values: Sequence[object]) -> dict[str, float]:
        with self._connect() as db:
            select = f"SELECT name, digest FROM members WHERE {column} IN ({{}})"
            rows = list(select_in(db, select, values))
        scores = self._store.get([digest for _, digest in rows]) @ query if rows else ()
        return {os.fsdecode(name): float(x) for (name, _), x in zip(rows, scores, strict=True)}

    def scores(self, query: np.ndarray, names: Iterable[str]) -> dict[str, float]:
        return self._scored(query, "name", list(map(os.fsencode, names)))

    def nearest(self, query: np.ndarray, k: int) -> dict[str, float]:
        """Names with their exact cosines: the best `k`, among others."""
        now, found = self._current(), {}
        if len(now.ids):
            best = np.argpartition(now.vectors @ -query, min(k, len(now.ids)) - 1)[:k]
            found = self._scored(query, "id", now.ids[best].tolist())
        wanted = count = SHORTLIST + 3 * k
        while now.codes:
            listed = self._scored(query, "id", now.codes.shortlist(query, count).tolist())
            if 4 * len(listed) >= 3 * wanted or count >= len(now.codes.ids):
                return found | listed
            count *= 4  # much of the shortlist has been deleted since
        return found
