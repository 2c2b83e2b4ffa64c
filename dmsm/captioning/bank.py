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
GIST = 0.15  # how much likeness to the photo's own candidates counts beside its cosine
FIT = 0.5  # of the best candidate's cosine, which a borrowed one needs


class Bank:
    def __init__(self, captions: Sequence[str], model: Model) -> None:
        if len(captions) > MAX_CAPTIONS:
            raise DmsmError(f"The bank has over {MAX_CAPTIONS:,} captions. Take a sample of them.")
        self.captions, self._model = captions, model
        self._counts = Counter(word for text in captions for word in set(tokenize(text)))

    @cached_property
    def vectors(self) -> np.ndarray:
        return Store(self._model.text_encoder()).texts(self.captions)

    def rarity(self, word: str) -> float:
        return math.log((len(self.captions) + 1) / (self._counts[word] + 0.5))

    @cached_property
    def _centre(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean of the unit vectors, and each one's distance from it."""
        mean = self.vectors.mean(0)
        return mean, np.sqrt(np.maximum(1 - 2 * (self.vectors @ mean) + mean @ mean, 1e-9))

    def __call__(self, photo: np.ndarray, own: np.ndarray) -> list[Candidate]:
        """The captions that fit a photo, nearest to it and to its `own` captions' vectors."""
        cosines = nearness = self.vectors @ photo
        if cosines.max() < (self._model.floor or 0):
            return []
        least = FIT * cosines.max()
        if len(own):
            least = max(least, FIT * (own @ photo).max())
            mean, distances = self._centre
            gist = own.mean(0) - mean
            gist /= max(np.linalg.norm(gist), 1e-9)
            nearness = cosines + GIST * (self.vectors @ gist - mean @ gist) / distances
        fitting = np.flatnonzero(cosines >= least)
        near = fitting[np.argsort(-nearness[fitting], kind="stable")[:NEIGHBOURS]]
        return [Candidate(self.captions[at], "bank", similarity=float(cosines[at])) for at in near]
