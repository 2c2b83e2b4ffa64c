"""New candidates from the start of one caption and the end of another, joined at a shared word.

The generator sees the scene and a bank's captions have the detail and wording that people use.
"""

import re
from collections.abc import Callable, Sequence
from itertools import permutations

import numpy as np

from dmsm.captioning.candidates import Candidate
from dmsm.captioning.reranker import FEATURES, features

PARENTS = {False: 6, True: 10}  # the best-fitting of the photo's own, and of the borrowed
KEPT = 8  # each costs a pass through the text tower
WORDS = range(6, 14)
PROMISE = {"similarity": 16.0, "consensus": 1.3, "bank_consensus": 6.0}
ECHO = 2.0  # the most that agreeing with one caption counts, or a near copy of a parent would win
_WEAK_JOINTS = frozenset(("a", "an", "the", "and", "is", "are", "of", "to"))
_PLAIN = re.compile(r"[\w ,'-]{1,200}\.?")  # one sentence, with no quote or bracket to cut in two


def splices(candidates: Sequence[Candidate], rarity: Callable[[str], float]) -> list[str]:
    """The most promising splices, judged by their parents' fit and by consensus."""
    ranked = sorted(candidates, key=lambda candidate: -(candidate.similarity or 0))
    parents = [
        (parent, parent.caption.rstrip(". ").split())
        for borrowed, count in PARENTS.items()
        for parent in [c for c in ranked if (c.source == "bank") == borrowed][:count]
        if _PLAIN.fullmatch(parent.caption)
    ]
    made: dict[str, Candidate] = {}
    for (first, start), (second, end) in permutations(parents, 2):
        fit = ((first.similarity or 0) + (second.similarity or 0)) / 2
        for at, word in enumerate(start[1:], 1):
            if word not in _WEAK_JOINTS and word in end[1:]:
                words = start[:at] + end[end.index(word, 1) :]
                text = " ".join(words)
                if len(words) in WORDS:
                    sentence = f"{text[0].upper()}{text[1:]}."
                    made.setdefault(text.lower(), Candidate(sentence, "splice", similarity=fit))
    known = {candidate.caption.rstrip(". ").lower() for candidate in candidates}
    fresh = [candidate for text, candidate in made.items() if text not in known]
    table = features([*candidates, *fresh], rarity, ECHO)[len(candidates) :]
    promise = table @ [PROMISE.get(name, 0) for name in FEATURES]
    return [fresh[at].caption for at in np.argsort(-promise, kind="stable")[:KEPT]]
