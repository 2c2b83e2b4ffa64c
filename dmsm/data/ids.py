"""Matching the ids of one file to those of another: numbers, strings, file names or stems."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from dmsm.data.folders import is_photo
from dmsm.errors import DmsmError, some

_NUMBER = re.compile(r"(?:coco_[a-z]+\d{4}_)?0*(\d+)(?:\.0)?")


def _parts(name: str) -> tuple[str, str, list[str]]:
    """The stem (a number without its padding), the suffix, and the folders from the inside out."""
    plain = unicodedata.normalize("NFC", name).casefold().replace("\\", "/")
    *folders, stem = posixpath.normpath(plain).split("/")
    stem, suffix = posixpath.splitext(stem) if is_photo(stem) else (stem, "")
    number = _NUMBER.fullmatch(stem)
    return number[1] if number else stem, suffix, [f for f in reversed(folders) if f != ".."]


def coco_number(name: str) -> int | None:
    """The number that COCO's tools know a photo by, if its name is of their kind."""
    return int(stem) if (stem := _parts(name)[0]).isdecimal() else None


class IdMatcher:
    """Finds which of some `ids` another spelling means. `aliases` maps further names to ids."""

    def __init__(self, ids: Iterable[str], aliases: Mapping[str, str] | None = None) -> None:
        self._exact = {name: name for name in ids}
        self._exact = {
            a: to for a, to in (aliases or {}).items() if to in self._exact
        } | self._exact

    @cached_property
    def _by_stem(self) -> dict[str, list[tuple[str, list[str], str]]]:
        index = defaultdict(list)
        for name, target in self._exact.items():
            stem, suffix, folders = _parts(name)
            index[stem].append((suffix, folders, target))
        return index

    def find(self, name: str) -> str | None:
        if found := self._exact.get(name) or self._exact.get(name.replace("\\", "/")):
            return found
        stem, suffix, folders = _parts(name)
        fits = {
            target: min(len(folders), len(other_folders))
            for other_suffix, other_folders, target in self._by_stem.get(stem, ())
            if (suffix == other_suffix or not suffix or not other_suffix)
            and all(a == b for a, b in zip(folders, other_folders, strict=False))
        }
        best = sorted(target for target, depth in fits.items() if depth == max(fits.values()))
        if len(best) > 1:
            raise DmsmError(f"The id {name!r} could mean {some(best)}. Write it in full.")
        return best[0] if best else None
