"""A FAISS index of 128 bytes a vector, which shortlists for exact rescoring.

Text queries lie far from every photo, so their best matches are spread over many clusters. A
query therefore scans a large share of the clusters, and all of them in a modest collection.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from dmsm.errors import DmsmError
from dmsm.files import replacing

FORMAT = 1
DIMENSIONS = 256  # the principal components kept, at four bits each
TRAINING_VECTORS = 20_000
PER_CLUSTER = 20  # training vectors
SCANNED_SHARE, SCANNED_VECTORS = 0.25, 250_000  # a query reads whichever is more


@dataclass
class Codes:
    mean: np.ndarray
    basis: np.ndarray
    index: Any
    ids: np.ndarray  # of each vector in `index`
    fitted_to: int  # the size of the collection that the quantiser was fitted for

    @classmethod
    def fit(cls, sample: np.ndarray, size: int) -> "Codes":
        mean = sample.mean(0)
        centred = sample - mean  # a query scores the mean alike for every vector
        kept = min(DIMENSIONS, sample.shape[1])
        components = np.linalg.eigh(centred.T @ centred)[1][:, -kept:]
        # A random rotation spreads the variance evenly over the codes.
        rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((kept, kept)))[0]
        basis = (components @ rotation).astype(np.float32)
        clusters = max(1, len(sample) // PER_CLUSTER)
        recipe = f"IVF{clusters},PQ{kept}x4fsr"  # fast scan, of offsets from the centres
        index: Any = faiss.index_factory(kept, recipe, faiss.METRIC_INNER_PRODUCT)
        index.cp.min_points_per_centroid = 1  # or FAISS prints a warning
        index.train(centred @ basis)
        index.nprobe = math.ceil(clusters * min(1, max(SCANNED_SHARE, SCANNED_VECTORS / size)))
        return cls(mean, basis, index, np.empty(0, np.int64), size)

    def add(self, parts: Iterable[tuple[np.ndarray, np.ndarray]]) -> None:
        """Append (ids, vectors), part by part."""
        ids = [self.ids]
        for part, vectors in parts:
            self.index.add((vectors - self.mean) @ self.basis)
            ids.append(part)
        self.ids = np.concatenate(ids)

    def shortlist(self, query: np.ndarray, count: int) -> np.ndarray:
        _, places = self.index.search((query @ self.basis)[None], min(count, len(self.ids)))
        return self.ids[places[places >= 0]]

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {"index": faiss.serialize_index(self.index), "format": FORMAT}
        with replacing(path) as draft:
            np.savez(draft, **vars(self) | arrays)

    @classmethod
    def load(cls, path: Path) -> "Codes":
        with np.load(path) as file:
            if file["format"] > FORMAT:
                raise DmsmError(f"{path} was written by a newer dmsm. Upgrade dmsm to use it.")
            index = faiss.deserialize_index(file["index"])
            return cls(file["mean"], file["basis"], index, file["ids"], int(file["fitted_to"]))
