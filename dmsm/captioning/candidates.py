"""A candidate caption, and the user's own file as a source of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dmsm.data.captions import read_captions
from dmsm.data.ids import IdMatcher
from dmsm.data.sentences import has_ids, read_sentences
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


def read_candidates(path: Path, photos: Sequence[str]) -> dict[str, list[Candidate]]:
    """Each photo's candidates: from its own rows of the file, or every line of a plain list."""
    if not has_ids(path):
        return dict.fromkeys(photos, list(map(Candidate, read_sentences(path))))  # noqa: RUF024
    matcher, found, strays = IdMatcher(photos), dict[str, list[Candidate]](), []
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
