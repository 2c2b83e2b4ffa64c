"""Captioning one photo: gather candidates from each source, then rerank them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from dmsm import DEFAULT_MODEL
from dmsm.captioning import reranker
from dmsm.captioning.bank import NEIGHBOURS, OWN_NEIGHBOURS, Bank
from dmsm.captioning.candidates import Candidate
from dmsm.captioning.generator import Generator
from dmsm.captioning.splicing import splices
from dmsm.data.images import ImageInput
from dmsm.data.sentences import read_sentences
from dmsm.errors import DmsmError, UnreadableImage
from dmsm.files import StrPath, fingerprint
from dmsm.index.store import Store
from dmsm.runtime.checkpoints import SMOLVLM
from dmsm.runtime.encoders import HeadEncoder
from dmsm.runtime.model import ModelLike, load
from dmsm.runtime.runs import BANK

SAMPLES = 16
MAX_SAMPLES = 256
MAX_CANDIDATES = 1000


@dataclass(frozen=True)
class Pool:
    """A photo's candidates with their features, and the set of weights that applies."""

    candidates: list[Candidate]
    features: np.ndarray
    case: str  # "alone", "bank", "list" without a generator, or "own_bank" for a run's captions


class Captioner:
    """Keep one to caption many photos. It is safe to call from several threads.

    `bank` is a file of captions; a trained model's own are the default, and `False` is none.
    `generator=None` only reranks what the caller brings. Without `rerank`, the answer is the
    generator's greedy caption, or the caller's first.
    """

    def __init__(
        self,
        model: ModelLike = DEFAULT_MODEL,
        *,
        bank: StrPath | bool = True,
        generator: str | None = SMOLVLM,
        samples: int = SAMPLES,
        rerank: bool = True,
        weights: StrPath | None = None,
    ) -> None:
        if not 0 <= samples <= MAX_SAMPLES:
            raise DmsmError(f"-n is {samples}; it must be from 0 to {MAX_SAMPLES}.")
        self.model = load(model)
        self.model.require("photos")
        self._samples, self._rerank, self._generator = samples * rerank, rerank, generator
        self._weights = reranker.read_weights(reranker.DEFAULT_WEIGHTS)
        self._weights |= reranker.read_weights(Path(weights)) if weights else {}
        self._bank_case, neighbours, captions = "bank", NEIGHBOURS, []
        if rerank and not isinstance(bank, bool):
            captions = read_sentences(Path(bank))
        elif rerank and bank and self.model.run:
            self._bank_case, neighbours = "own_bank", OWN_NEIGHBOURS
            captions = self.model.run.read(BANK)
        self.bank = Bank(captions, self.model, neighbours) if captions else None
        options = {"bank": bank, "generator": generator, "samples": samples, "rerank": rerank}
        self._recipe = self.model.name, options | {"weights": weights}

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, self._recipe  # a Ray worker loads its own

    @cached_property
    def generator(self) -> Generator | None:
        return Generator(self._generator) if self._generator else None

    @cached_property
    def fingerprint(self) -> str:
        """Equal for captioners that give the same answers."""
        return fingerprint(
            [encoder.fingerprint for encoder in self.model.encoders.values()],
            self.generator and self.generator.fingerprint,
            self.bank and self.bank.captions,
            (self._samples, self._rerank, self._weights, self._bank_case),
        )

    def prepare(self) -> None:
        """Do the work that all photos share."""
        _ = self.generator, self.bank and self.bank.vectors

    def _see(self, image: ImageInput) -> tuple[np.ndarray, bool]:
        """The photo's vector, and whether the model knows photos of its kind."""
        encoder = self.model.image_encoder()
        base = encoder.base if isinstance(encoder, HeadEncoder) else encoder
        features = (
            Store(base).photo(image) if isinstance(image, str | os.PathLike) else base([image])[0]
        )
        vector = encoder.network(features[None])[0][0] if base is not encoder else features
        return vector, self.model.knows(features)

    def pool(self, image: ImageInput, extra: Sequence[Candidate] = ()) -> Pool:
        photo, familiar = self._see(image)
        generator, distinct = self.generator, dict[str, Candidate]()
        reading = generator.read(image) if generator else None
        written = generator.write(reading, self._samples) if generator and reading else []
        for candidate in (*written, *extra):
            distinct.setdefault(candidate.caption, candidate)
        own = list(distinct.values())[: None if self._rerank else 1]
        if len(own) > MAX_CANDIDATES:
            raise DmsmError(
                f"A photo has {len(own):,} candidates; the limit is {MAX_CANDIDATES:,}."
            )
        own = self._compared(own, photo)
        # On a photo unlike any that it was trained on, a model's nearest captions mean nothing.
        near = self.bank(photo, own) if self.bank and familiar else []
        borrowed = [candidate for candidate in near if candidate.caption not in distinct]
        if not (candidates := own + borrowed):
            raise UnreadableImage(str(image), "there is no candidate caption for it")
        rarity = self.bank.rarity if self.bank and borrowed else reranker.plain_rarity
        if generator and reading and self._samples > 1:
            sound = generator.vouch(reading, splices(candidates, rarity))
            joined = [Candidate(text, "splice", odds) for text, odds in sound.items()]
            # Each one that is kept costs a pass through the text tower.
            candidates += self._compared(joined[: self._samples // 2], photo)
        case = self._bank_case if borrowed else "alone"
        case = case if generator or case == "own_bank" else "list"
        return Pool(candidates, reranker.features(candidates, rarity), case)

    def _compared(self, candidates: list[Candidate], photo: np.ndarray) -> list[Candidate]:
        """The candidates with their `similarity` filled in."""
        vectors = Store(self.model.text_encoder()).texts([c.caption for c in candidates])
        pairs = zip(candidates, vectors, strict=True)
        return [replace(c, similarity=float(vector @ photo)) for c, vector in pairs]

    def __call__(self, image: ImageInput, extra: Sequence[str | Candidate] = ()) -> list[Candidate]:
        """The candidates for a photo, best first, with the caller's `extra` ones among them."""
        pool = self.pool(image, [Candidate(c) if isinstance(c, str) else c for c in extra])
        if not self._rerank:
            return [replace(first, score=first.similarity or 0) for first in pool.candidates]
        ranked = reranker.rerank(pool.candidates, pool.features, self._weights[pool.case])
        lent = count()  # the borrowed ones below the first few served only as votes
        return [c for c in ranked if c.source != "bank" or next(lent) < NEIGHBOURS]


def _rebuild(model: str, options: dict[str, Any]) -> Captioner:
    return Captioner(model, **options)
