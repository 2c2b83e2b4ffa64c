"""New candidates from parts of others: one's start and another's end, or a start alone.

Samples and a bank's captions are each right about some details. A splice can hold just those.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import permutations

import numpy as np

from dmsm.captioning.candidates import Candidate
from dmsm.captioning.reranker import FEATURES, features

PARENTS = {"generator": 12, "bank": 10}  # the best-fitting of each. The user's are never cut
PROPOSED = 24
WORDS = range(6, 14)
PROMISE = {
    "length": -0.4,
    "shortness": -1.3,
    "consensus": 5.0,
    "bank_consensus": 8.0,
    "joint_consensus": 16.0,
}
_WEAK_JOINTS = frozenset(("a", "an", "the", "and", "is", "are", "of", "to"))
_LINKS = frozenset("and as at in near next on that which while with".split())  # noqa: SIM905
_PLAIN = re.compile(r"[\w ,'-]{1,200}\.?")  # one sentence, with no quote or bracket to cut in two


def _pieces(parents: Sequence[list[str]]) -> Iterator[list[str]]:
    for words in parents:
        for at, word in enumerate(words):
            if word in _LINKS and words[at - 1] not in _LINKS | _WEAK_JOINTS:
                yield words[:at]
    for start, end in permutations(parents, 2):
        for at, word in enumerate(start[1:], 1):
            if word not in _WEAK_JOINTS and word in end[1:]:
                yield start[:at] + end[end.index(word, 1) :]


def splices(candidates: Sequence[Candidate], rarity: Callable[[str], float]) -> list[str]:
    """The splices that agree most with the candidates, best first. Not all are grammatical."""
    ranked = sorted(candidates, key=lambda candidate: -(candidate.similarity or 0))
    parents = [
        parent.caption.rstrip(". ").split()
        for source, count in PARENTS.items()
        for parent in [candidate for candidate in ranked if candidate.source == source][:count]
        if _PLAIN.fullmatch(parent.caption)
    ]
    texts = (" ".join(words).rstrip(",") for words in _pieces(parents) if len(words) in WORDS)
    made = {text.lower(): f"{text[0].upper()}{text[1:]}." for text in texts}
    for candidate in candidates:
        made.pop(candidate.caption.rstrip(". ").lower(), None)
    fresh = [Candidate(text, "splice", similarity=0) for text in made.values()]
    table = features([*candidates, *fresh], rarity)[len(candidates) :]
    promise = table @ [PROMISE.get(name, 0) for name in FEATURES]
    return [fresh[at].caption for at in np.argsort(-promise, kind="stable")[:PROPOSED]]
