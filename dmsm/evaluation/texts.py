"""Scoring a text model, and BM25, on queries with known answers."""

from typing import Any

import numpy as np

from dmsm.data.texts import TextPairs
from dmsm.index.keywords import Keywords, fuse
from dmsm.metrics.retrieval import Ranking, Scorer, cosines, text_metrics
from dmsm.runtime.model import Model


def ranking(scorer: Scorer, pairs: TextPairs) -> Ranking:
    return Ranking(scorer, pairs.pairs, len(pairs.documents), pairs.grades)


def hybrid_ranking(dense: Scorer, keywords: Keywords, weight: float, pairs: TextPairs) -> Ranking:
    def fused(rows: np.ndarray) -> np.ndarray:
        return fuse(dense(rows), keywords.scores([pairs.queries[row] for row in rows]), weight)

    return ranking(fused, pairs)


def bm25_metrics(pairs: TextPairs) -> dict[str, float]:
    """BM25 as its library comes, and as others report it."""
    keywords = Keywords.build(pairs.documents, k1=1.5)
    return text_metrics(hybrid_ranking(lambda _: np.zeros(1, np.float32), keywords, 1, pairs))


def text_retrieval(model: Model, pairs: TextPairs) -> dict[str, Any]:
    """The towers alone and, under "hybrid", fused with BM25 as search serves them."""
    dense = cosines(
        model.encode_text(pairs.queries), model.encode_text(pairs.documents, "document")
    )
    hybrid = hybrid_ranking(dense, Keywords.build(pairs.documents), model.bm25_weight, pairs)
    return {**text_metrics(ranking(dense, pairs)), "hybrid": text_metrics(hybrid)}
