"""Scoring a text model, and BM25, on queries with known answers."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dmsm.data.texts import TextPairs
from dmsm.index.keywords import K1, Keywords, fuse
from dmsm.metrics.retrieval import Ranking, Scorer, cosines, rank, rank_each, text_metrics
from dmsm.runtime.model import Model


def ranking(scorer: Scorer, pairs: TextPairs) -> Ranking:
    return rank(scorer, pairs.pairs, len(pairs.documents), pairs.grades)


def _matches(pairs: TextPairs, k1: float) -> Scorer:
    keywords = Keywords.build(pairs.documents, k1)
    return lambda rows: keywords.scores([pairs.queries[row] for row in rows])


def hybrid_rankings(dense: Scorer, weights: Sequence[float], pairs: TextPairs) -> list[Ranking]:
    """A ranking for each weight of BM25."""
    matches = _matches(pairs, K1)

    def fused(rows: np.ndarray) -> Iterator[np.ndarray]:
        near, matching = dense(rows), matches(rows)
        return (fuse(near, matching, weight) if weight else near for weight in weights)

    return rank_each(fused, len(weights), pairs.pairs, len(pairs.documents), pairs.grades)


def bm25_metrics(pairs: TextPairs) -> dict[str, float]:
    """BM25 as its library comes, and as others report it."""
    return text_metrics(ranking(_matches(pairs, k1=1.5), pairs))


def text_retrieval(model: Model, pairs: TextPairs) -> dict[str, Any]:
    """The towers alone and, under "hybrid", fused with BM25 as search serves them."""
    dense = cosines(
        model.encode_text(pairs.queries), model.encode_text(pairs.documents, "document")
    )
    alone, hybrid = hybrid_rankings(dense, [0, model.bm25_weight], pairs)
    return {**text_metrics(alone), "hybrid": text_metrics(hybrid)}
