"""Train, val and test: as a file names them, or dealt out by a stable hash."""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np

from dmsm.data.tables import Row
from dmsm.errors import DmsmError, suggest

SPLITS = ("train", "val", "test")
NAMES = {
    **dict.fromkeys(("train", "training", "restval"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
HELD_OUT = 0.1  # of the groups, for each of val and test
MAX_HELD_OUT = 5000


def split_of(row: Row) -> str | None:
    if "split" not in row.cells:
        return None
    if (name := row.required("split").lower()) not in NAMES:
        raise row.error(f"the split is {name!r}. {suggest(name, SPLITS)}")
    return NAMES[name]


def hashes(groups: Iterable[str]) -> np.ndarray:
    digests = (hashlib.blake2b(g.encode(errors="surrogatepass"), digest_size=8) for g in groups)
    return np.frombuffer(b"".join(digest.digest() for digest in digests), "<u8")


def complete(given: Sequence[str | None], groups: Sequence[str]) -> np.ndarray:
    """A split for each row. Where there is no val or no test, whole groups leave train for it."""
    splits = np.array([split or "train" for split in given], dtype="U5")
    keys = hashes(groups)
    pool = np.unique(keys[splits == "train"])
    size = min(max(round(HELD_OUT * len(pool)), 2), MAX_HELD_OUT)
    for name in ("test", "val"):
        if name not in splits:
            splits[np.isin(keys, pool[:size]) & (splits == "train")] = name
            pool = pool[size:]
    return splits


def require_all(splits: np.ndarray, groups: Sequence[str], noun: str) -> None:
    for name in SPLITS:
        if (count := len(np.unique(hashes(groups)[splits == name]))) < 2:
            raise DmsmError(
                f"The {name} split has {count} {noun}, and each split needs at least 2. "
                "Add more data, or delete the split column to have it split for you."
            )
