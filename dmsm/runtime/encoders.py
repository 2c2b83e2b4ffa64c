"""Encoders: preprocessing and a network, known together by one fingerprint."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from dmsm.errors import UnreadableImage
from dmsm.files import fingerprint
from dmsm.runtime.checkpoints import Checkpoint
from dmsm.runtime.network import Network
from dmsm.runtime.runs import Run
from dmsm.runtime.streams import batched, parallel
from dmsm.runtime.tokens import SiglipTokens

Encoded = np.ndarray | UnreadableImage

PREPROCESSING = 1  # raise it when the same input would reach a network differently
GPU_BATCH = 64


class Encoder(ABC):
    quick = False  # whether encoding again is sooner than reading a stored vector

    def __init__(self, network: Network, *settings: object) -> None:
        self.network, self._settings = network, settings

    @cached_property
    def fingerprint(self) -> str:
        """Two encoders share vectors if and only if they share this."""
        return fingerprint(self.network.fingerprint, PREPROCESSING, *self._settings)

    def _network_for(self, count: int) -> Network:
        return self.network.accelerated if count > GPU_BATCH else self.network

    @abstractmethod
    def stream(self, items: Iterable[Any]) -> Iterator[Encoded]:
        """A vector for each item in order, or in its place the reason why there is none."""

    def __call__(self, items: Iterable[Any]) -> np.ndarray:
        vectors = []
        for vector in self.stream(items):
            if isinstance(vector, UnreadableImage):
                raise vector
            vectors.append(vector)
        return np.stack(vectors) if vectors else np.empty((0, 0), np.float32)


class ImageEncoder(Encoder):
    def __init__(self, network: Network, size: int) -> None:
        super().__init__(network, size)
        self.size = size

    def _pixels(self, source: Any) -> Encoded:
        from dmsm.data.images import load_pixels  # a text query has no use for Pillow

        try:
            return load_pixels(source, self.size)
        except UnreadableImage as error:
            return error

    def stream(self, items: Iterable[Any]) -> Iterator[Encoded]:
        items = list(items)
        if (network := self._network_for(len(items))).on_gpu:
            for batch in batched(parallel(self._pixels, items), GPU_BATCH):
                yield from skipping(network, batch)
        else:
            yield from parallel(lambda item: skipping(network, [self._pixels(item)])[0], items)


class SiglipTextEncoder(Encoder):
    BATCH = 8

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(Network("siglip-text", checkpoint))
        self._tokens = SiglipTokens(checkpoint)

    def stream(self, items: Iterable[str]) -> Iterator[Encoded]:
        texts = list(items)
        network = self._network_for(len(texts))
        size = GPU_BATCH if network.on_gpu else self.BATCH
        for vectors in parallel(lambda part: network(self._tokens(part))[0], batched(texts, size)):
            yield from vectors


class HashingEncoder(Encoder):
    """A trained text tower. Its table stays on disk, and its export does the rest."""

    BATCH = 2048  # texts hashed together
    TOKENS = 2048  # in one call of the network, so that its activations stay in cache
    quick = True

    def __init__(self, network: Network, run: Run, side: str) -> None:
        super().__init__(network)
        self._run, self._table = run, run.table(f"{side}.table")

    def _encode(self, texts: Sequence[str]) -> np.ndarray:
        words = self._run.hasher(texts)
        vectors = self._table.sums(words.features, words.word_starts)
        matrices, order = words.padded()
        parts = []
        for index in matrices:
            for part in np.array_split(index, -(-index.size // self.TOKENS)):
                used, places = np.unique(np.append(part, 0), return_inverse=True)
                parts.append(self.network(vectors[used], places[:-1].reshape(part.shape))[0])
        return np.concatenate(parts)[order]

    def stream(self, items: Iterable[str]) -> Iterator[Encoded]:
        for vectors in parallel(self._encode, batched(items, self.BATCH)):
            yield from vectors


class HeadEncoder(Encoder):
    """A trained head over a frozen encoder, whose stored vectors it can start from."""

    BATCH = 64

    def __init__(self, network: Network, base: Encoder) -> None:
        super().__init__(network, base.fingerprint)
        self.base = base

    def apply(self, features: Iterable[Encoded]) -> Iterator[Encoded]:
        for batch in batched(features, self.BATCH):
            yield from skipping(self.network, batch)

    def stream(self, items: Iterable[Any]) -> Iterator[Encoded]:
        return self.apply(self.base.stream(items))


def skipping(network: Network, batch: Sequence[Encoded]) -> list[Encoded]:
    """Run the arrays of a batch through a network, leaving each failure in its place."""
    good = [item for item in batch if isinstance(item, np.ndarray)]
    vectors = iter(network(np.stack(good))[0] if good else ())
    return [next(vectors) if isinstance(item, np.ndarray) else item for item in batch]


def siglip_images(checkpoint: Checkpoint) -> ImageEncoder:
    size = checkpoint.config["vision_config"].get("image_size", 224)
    return ImageEncoder(Network("siglip-image", checkpoint), size)
