"""A bank of captions, as a source of candidates and of consensus."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from dmsm.captioning.candidates import Candidate
from dmsm.errors import DmsmError
from dmsm.index.store import Store
from dmsm.metrics.tokens import tokenize
from dmsm.runtime.model import Model

MAX_CAPTIONS = 1_000_000
NEIGHBOURS = 30
OWN_NEIGHBOURS = 400  # a run's own captions are all of like photos, so far more of them fit
FIT = 0.5  # of the best candidate's cosine, which a borrowed one needs


class Bank:
    def __init__(self, captions: Sequence[str], model: Model, neighbours: int) -> None:
        if len(captions) > MAX_CAPTIONS:
            raise DmsmError(f"The bank has over {MAX_CAPTIONS:,} captions. Take a sample of them.")
        self.captions, self._model = captions, model
        self._neighbours = min(neighbours, len(captions))
        self._counts = Counter(word for text in captions for word in set(tokenize(text)))

    @cached_property
    def vectors(self) -> np.ndarray:
        return Store(self._model.text_encoder()).texts(self.captions)

    def rarity(self, word: str) -> float:
        return math.log((len(self.captions) + 1) / (self._counts[word] + 0.5))

    def __call__(self, photo: np.ndarray, own: Sequence[Candidate]) -> list[Candidate]:
        """The captions nearest to a photo, if they fit it about as well as its `own` do."""
        cosines = self.vectors @ photo
        if cosines.max() < (self._model.floor or 0):
            return []
        least = FIT * max([cosines.max(), *(candidate.similarity or 0 for candidate in own)])
        near = np.argpartition(-cosines, self._neighbours - 1)[: self._neighbours]
        return [
            Candidate(self.captions[at], "bank", similarity=float(cosines[at]))
            for at in sorted(near, key=lambda at: (-cosines[at], at))
            if cosines[at] >= least
        ]
