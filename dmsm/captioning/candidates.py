"""A candidate caption, and the user's own file as a source of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dmsm.data.captions import read_captions
from dmsm.data.ids import IdMatcher
from dmsm.data.sentences import has_ids, read_sentences
from dmsm.data.tables import SUFFIXES, read_text
from dmsm.errors import DmsmError, some
from dmsm.progress import say


@dataclass(frozen=True)
class Candidate:
    caption: str
    source: str = "user"  # or "generator", "bank", "splice"
    log_probability: float | None = None
    draws: int = 1  # its weight in the consensus: how many of the generator's samples it was
    greedy: bool = False  # the generator's own first choice
    similarity: float | None = None
    score: float = 0.0
    why: dict[str, float] = field(default_factory=dict)  # each feature's part of the score


def _refuse_unread_ids(path: Path, photos: IdMatcher) -> None:
    """Or each photo would be offered all the others' captions."""
    cells = re.split(r'[,;\t|"\n]', read_text(path)) if path.suffix.lower() in SUFFIXES else []
    if named := next(filter(photos.find, (cell.strip(" :}") for cell in cells)), None):
        raise DmsmError(
            f"{path} seems to name the photo {named!r}, but has no column called image. "
            "Give that column this name, or delete it if all the captions are for every photo."
        )


def read_candidates(path: Path, photos: Sequence[str]) -> dict[str, list[Candidate]]:
    """Each photo's candidates: from its own rows of the file, or every line of a plain list."""
    matcher, found, strays = IdMatcher(photos), dict[str, list[Candidate]](), []
    if not has_ids(path):
        _refuse_unread_ids(path, matcher)
        return dict.fromkeys(photos, list(map(Candidate, read_sentences(path))))  # noqa: RUF024
    captions = read_captions(path, "candidates")
    for name, rows in captions.by_image().items():
        if not (photo := matcher.find(name)):
            strays.append(name)
            continue
        found.setdefault(photo, []).extend(
            Candidate(row.text, "user", row.log_probability, row.draws, row.greedy)
            for row in rows
            if row.text
        )
    if not any(found.values()):
        raise DmsmError(f"{path} has no caption for {some(photos, 2)}; it names {some(strays, 2)}.")
    if strays and len(photos) > 1:
        say(f"{len(strays):,} ids in {path} match no photo: {some(strays)}.")
    return found
