"""BLEU, ROUGE-L and CIDEr-D, equal to pycocoevalcap's."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from dmsm.metrics.ngrams import ORDERS, Ngrams, rarity
from dmsm.metrics.tokens import tokenize

ROUGE_BETA = 1.2
MIN_CIDER_IMAGES = 2  # its weights are frequencies across images; with one they are all zero
_TINY, _SMALL = 1e-15, 1e-9  # pycocoevalcap's guards against 0 / 0


@dataclass(frozen=True)
class Scores:
    """Each image's statistics, from which any sample of images can be scored."""

    bleu_counts: np.ndarray  # (images, 10): matches and n-grams of each order, then two lengths
    means: dict[str, np.ndarray]  # metrics that average over images; NaN where undefined

    def per_image(self) -> dict[str, np.ndarray]:
        return _bleu(self.bleu_counts) | self.means

    def total(self, weights: np.ndarray | None = None) -> dict[str, float | None]:
        """The corpus scores. `weights` counts each image, as a bootstrap sample does."""
        sizes = [len(values) for values in (self.bleu_counts, *self.means.values())]
        weights = np.ones(max(sizes)) if weights is None else weights
        scores = _bleu(weights @ self.bleu_counts) if len(self.bleu_counts) else {}
        totals: dict[str, float | None] = {name: float(value) for name, value in scores.items()}
        for name, values in self.means.items():
            defined = weights * ~np.isnan(values)
            mass = defined.sum()
            totals[name] = float(defined @ np.nan_to_num(values) / mass) if mass else None
        return totals


def _bleu(counts: np.ndarray) -> dict[str, np.ndarray]:
    matches, tried = counts[..., :ORDERS], counts[..., ORDERS:-2]
    ratio = (counts[..., -2] + _TINY) / (counts[..., -1] + _SMALL)
    brevity = np.exp(np.minimum(0, 1 - 1 / ratio))
    products = np.cumprod((matches + _TINY) / (tried + _SMALL), -1)
    return {f"bleu_{n}": products[..., n - 1] ** (1 / n) * brevity for n in range(1, ORDERS + 1)}


def rouge_l(candidate: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    places: dict[str, int] = {}
    for at, word in enumerate(candidate):
        places[word] = places.get(word, 0) | 1 << at
    full, longest, recall = (1 << len(candidate)) - 1, 0, 0.0
    for reference in references:
        row = full  # the longest common subsequence, one bit a word (Hyyro, 2004)
        for word in reference:
            if word in places:
                match = row & places[word]
                row = (row + match) | (row - match)
        if common := len(candidate) - (row & full).bit_count():
            longest, recall = max(longest, common), max(recall, common / len(reference))
    if not longest:
        return 0.0
    precision = longest / len(candidate)
    return (1 + ROUGE_BETA**2) * precision * recall / (recall + ROUGE_BETA**2 * precision)


def score_captions(
    candidates: Sequence[str], references: Sequence[Sequence[str]], images: np.ndarray | None = None
) -> Scores:
    """Score `candidates[i]` against `references[images[i]]`; by default, one for each image."""
    images = np.arange(len(candidates)) if images is None else images
    ours = list(map(tokenize, candidates))
    theirs = [list(map(tokenize, texts)) for texts in references]
    grams = Ngrams([*ours, *chain.from_iterable(theirs)])
    own, sizes = np.arange(len(ours)), np.array(list(map(len, theirs)))
    most = grams.most(len(ours) + np.arange(sizes.sum()), np.repeat(np.arange(len(sizes)), sizes))

    # Every candidate beside each of its references.
    starts = np.cumsum(sizes[images]) - sizes[images]
    rows = np.repeat(own, sizes[images])
    first = len(ours) + np.cumsum(sizes) - sizes
    others = first[images][rows] + np.arange(len(rows)) - starts[rows]

    cider = np.add.reduceat(grams.cider(rarity(most), rows, others), starts) / sizes[images]
    if len(references) < MIN_CIDER_IMAGES:
        cider[:] = np.nan
    lengths, theirs_lengths = grams.lengths[own], grams.lengths[others]
    nearest = np.lexsort((theirs_lengths, abs(theirs_lengths - lengths[rows]), rows))[starts]
    matches = [c[own].minimum(m[images]).sum(1) for c, m in zip(grams.counts, most, strict=True)]
    tried = [np.maximum(lengths - order, 0) for order in range(ORDERS)]
    rouge = np.array([rouge_l(words, theirs[at]) for words, at in zip(ours, images, strict=True)])
    counts = np.stack([*matches, *tried, lengths, theirs_lengths[nearest]], 1)
    return Scores(counts, {"rouge_l": rouge, "cider": cider})


def paired_bootstrap(
    first: Scores, second: Scores, count: int, samples: int = 1000
) -> dict[str, dict[str, float]]:
    """`first` minus `second` over `count` images, with a 95% interval from resampling them."""
    random = np.random.default_rng(0)

    def gaps(weights: np.ndarray) -> dict[str, float]:
        a, b = first.total(weights), second.total(weights)
        return {k: x - y for k in a if (x := a[k]) is not None and (y := b[k]) is not None}

    draws = [
        gaps(np.bincount(random.integers(count, size=count), minlength=count).astype(float))
        for _ in range(samples)
    ]
    result = {}
    for name, gap in gaps(np.ones(count)).items():
        low, high = np.percentile([draw[name] for draw in draws if name in draw], [2.5, 97.5])
        result[name] = {"difference": gap, "low": float(low), "high": float(high)}
    return result
