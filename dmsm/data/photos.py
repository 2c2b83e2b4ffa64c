"""Captions joined to the photo files that they describe."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dmsm.data.captions import read_captions
from dmsm.data.folders import list_photos
from dmsm.data.ids import IdMatcher
from dmsm.errors import DmsmError, some
from dmsm.progress import report_skipped, say


@dataclass(frozen=True)
class PhotoPairs:
    """Row `i` says that `captions[i]` describes `photos[owner[i]]`."""

    photos: list[Path]
    captions: list[str]
    owner: np.ndarray
    splits: list[str | None]

    def subset(self, keep: np.ndarray) -> "PhotoPairs":
        rows = np.flatnonzero(keep)
        used, owner = np.unique(self.owner[rows], return_inverse=True)
        captions, splits = [self.captions[i] for i in rows], [self.splits[i] for i in rows]
        return PhotoPairs([self.photos[i] for i in used], captions, owner, splits)

    def without(self, unreadable: dict[int, str]) -> "PhotoPairs":
        report_skipped({str(self.photos[at]): why for at, why in unreadable.items()})
        if len(unreadable) == len(self.photos):
            raise DmsmError("None of the photos can be read. See the reasons above.")
        return self.subset(~np.isin(self.owner, list(unreadable)))


def find_photos(names: Iterable[str], source: Path) -> dict[str, Path]:
    """The file that each name in `source` means: as written, or else by a search near it."""
    home = source if source.is_dir() else source.parent
    found, lost = {}, []
    for name in names:
        spellings = (name, name.replace("\\", "/"))
        paths = (os.path.join(root, s) for root in (home, "") for s in spellings)
        if path := next(filter(os.path.isfile, paths), None):
            found[name] = Path(os.path.abspath(path))
        else:
            lost.append(name)
    # COCO and Flickr8k keep their text in a folder beside the photos'.
    beside = home.absolute().name.lower() in ("annotations", "flickr8k_text", "flickr30k")
    if lost:
        root = Path(os.path.abspath(home / ".." if beside else home))
        matcher = IdMatcher(list_photos(root))
        found |= {name: root / match for name in lost if (match := matcher.find(name))}
    return found


def read_photo_pairs(path: Path) -> PhotoPairs:
    captions = read_captions(path)
    names = list(captions.by_image())
    files = find_photos(names, captions.source)
    if not files:
        raise DmsmError(
            f"None of the photos in {captions.source} was found ({some(names, 2)}). "
            "Write their paths relative to that file."
        )
    if lost := [name for name in names if name not in files]:
        say(f"{len(lost):,} photos were not found and are left out: {some(lost)}.")
    if blank := [row.image for row in captions.rows if not row.text]:
        say(f"{len(blank):,} empty captions are left out, of {some(blank)}.")
    if not (rows := [row for row in captions.rows if row.text and row.image in files]):
        raise DmsmError(f"Every caption in {captions.source} is empty.")
    number: dict[Path, int] = {}
    owner = np.array([number.setdefault(files[row.image], len(number)) for row in rows])
    photos, splits = list(number), [row.split for row in rows]
    seen = Counter(at for at, _ in set(zip(owner.tolist(), splits, strict=True)))
    if leaked := sorted(photos[at].name for at, count in seen.items() if count > 1):
        say(f"{len(leaked):,} photos are in several splits, which inflates scores: {some(leaked)}.")
    return PhotoPairs(photos, [row.text for row in rows], owner, splits)
