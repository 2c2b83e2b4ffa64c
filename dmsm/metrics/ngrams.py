"""The n-grams of many sentences at once. BLEU, CIDEr-D and the reranker all count here."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, count

import numpy as np
from scipy import sparse

ORDERS = 4
SIGMA = 6.0  # of CIDEr-D's length penalty, in words
_PAIRS = 50_000  # compared at a time, which bounds memory


class Ngrams:
    """`counts[n]` is the sparse (sentences, distinct n-grams) matrix of order `n + 1`."""

    def __init__(self, sentences: Sequence[Sequence[str]]) -> None:
        number: defaultdict[str, int] = defaultdict(count().__next__)
        self.lengths = np.array(list(map(len, sentences)), np.int64)
        words = np.fromiter(map(number.__getitem__, chain.from_iterable(sentences)), np.int64)
        owner = np.repeat(np.arange(len(sentences)), self.lengths)
        ends = np.cumsum(self.lengths)[owner]
        starts, grams = np.arange(len(words)), np.zeros(len(words), np.int64)
        self.counts: list[sparse.csr_array] = []
        self._vocabulary, self._parts = list(number), []
        for order in range(ORDERS):
            fits = starts + order < ends[starts]
            starts = starts[fits]
            longer = grams[fits] * len(number) + words[starts + order]
            distinct, grams = np.unique(longer, return_inverse=True)
            self._parts.append(np.divmod(distinct, max(len(number), 1)))  # its start, its last word
            shape = len(sentences), len(distinct)
            self.counts.append(
                sparse.csr_array((np.ones(len(grams)), (owner[starts], grams)), shape=shape)
            )

    def summed(self, weight: Callable[[str], float]) -> list[np.ndarray]:
        """For each order, each n-gram's sum of its words' weights."""
        words, sums = np.array(list(map(weight, self._vocabulary))), [np.zeros(1)]
        for start, last in self._parts:
            sums.append(sums[-1][start] + words[last])
        return sums[1:]

    def most(self, rows: np.ndarray, groups: np.ndarray) -> list[sparse.csr_array]:
        """For each order and group, each n-gram's highest count in any one of its `rows`."""
        matrices = []
        for counts in self.counts:
            cells, width = counts[rows].tocoo(), counts.shape[1]
            keys, place = np.unique(groups[cells.row] * width + cells.col, return_inverse=True)
            top = np.zeros(len(keys))
            np.maximum.at(top, place, cells.data)
            shape = groups.max() + 1, width
            matrices.append(sparse.csr_array((top, np.divmod(keys, width)), shape=shape))
        return matrices

    def weighted(self, order: int, weight: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
        """Each sentence's vector of weighted counts, and its length (1 for an empty one)."""
        vectors = self.counts[order].copy()
        vectors.data *= weight[vectors.indices]
        norms = np.sqrt((vectors * vectors).sum(1))
        return vectors, np.where(norms == 0, 1, norms)

    def cider(
        self, weights: Iterable[np.ndarray], rows: np.ndarray, others: np.ndarray
    ) -> np.ndarray:
        """CIDEr-D of each of `rows` against one of `others`, under each order's n-gram weights."""
        total = np.zeros(len(rows))
        for order, weight in enumerate(weights):
            vectors, norms = self.weighted(order, weight)
            for start in range(0, len(rows), _PAIRS):
                a, b = rows[start : start + _PAIRS], others[start : start + _PAIRS]
                theirs = vectors[b]
                overlap = (vectors[a].minimum(theirs) * theirs).sum(1)
                total[start : start + _PAIRS] += overlap / (norms[a] * norms[b])
        gap = np.maximum(self.lengths[rows], 1) - np.maximum(self.lengths[others], 1)
        return 10 * total / ORDERS * np.exp(-(gap**2) / (2 * SIGMA**2))


def rarity(documents: Sequence[sparse.csr_array]) -> list[np.ndarray]:
    """Each order's log inverse document frequencies, from (documents, n-grams) counts."""
    return [
        np.log(m.shape[0] / np.maximum(np.bincount(m.indices, minlength=m.shape[1]), 1))
        for m in documents
    ]
