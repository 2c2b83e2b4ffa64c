"""The pairs of DSSM, C-DSSM and R-DSSM: a query and a document that answers it."""

from pathlib import Path

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from dmsm.data.splits import SPLITS, complete, require_all
from dmsm.data.texts import read_text_pairs
from dmsm.evaluation.texts import bm25_metrics, hybrid_rankings, text_retrieval
from dmsm.files import fingerprint
from dmsm.metrics.retrieval import cosines, rank
from dmsm.progress import say
from dmsm.runtime.model import Model
from dmsm.train.settings import Settings
from dmsm.train.task import KnownPairs, Metrics, Task, chance_mrr, in_batches, sentence_numbers

FELLOWS = 0.7  # how often another query for a document stands in for it
BM25_WEIGHTS = (0.0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1.0)


class TextTask(Task):
    kind = "text"

    def __init__(self, settings: Settings, path: Path) -> None:
        super().__init__(settings)
        pairs = read_text_pairs(path)
        splits = complete(pairs.splits, pairs.groups)
        require_all(splits, pairs.groups, "queries")
        self.parts = {name: pairs.subset(splits == name) for name in SPLITS}
        say(", ".join(f"{name}: {len(part.pairs):,} pairs" for name, part in self.parts.items()))
        train, val = self.parts["train"], self.parts["val"]
        self.seen, self.chance = train.queries + val.queries, chance_mrr(len(val.documents))

        texts = train.queries + train.documents
        self.words = self.hash_texts(texts)
        self.queries, self.groups = train.pairs[:, 0], train.pairs[:, 1] + len(train.queries)
        self.pairs_digest = fingerprint(texts, train.pairs.tolist())
        self.askers = sparse.csr_array((np.ones(len(self.queries)), (self.groups, self.queries)))
        sentences = sentence_numbers(texts)
        self.known = KnownPairs(sentences[self.queries], sentences[self.groups])
        self.val_words = self.hasher(val.queries), self.hasher(val.documents)
        self.add_text_tower("query", self.words)
        if not settings.shared:  # the two start alike, so that shared words match at first
            self.add_text_tower("document", self.words)
            self.towers["document"].load_state_dict(self.towers["query"].state_dict())

    def forward(self, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        queries, documents = self.queries[rows], self.groups[rows]
        if not self.settings.shared:
            first, second = self.towers.values()
            return first(self.words[queries]), second(self.words[documents])
        if self.training:
            documents = self._or_fellow_queries(queries, documents)
        # One pass embeds the words of both sides once.
        return self.towers["query"](self.words[np.append(queries, documents)]).chunk(2)

    def _or_fellow_queries(self, queries: np.ndarray, documents: np.ndarray) -> np.ndarray:
        """Queries with one answer also match each other, which multiplies the pairs."""
        asked, (which, whether) = self.askers, torch.rand(2, len(queries)).numpy()
        first, after = asked.indptr[documents], asked.indptr[documents + 1]
        fellows = asked.indices[first + (which * (after - first)).astype(int)]
        return np.where((whether < FELLOWS) & (fellows != queries), fellows, documents)

    def related(self, rows: np.ndarray) -> np.ndarray:
        return self.known.among(rows)

    def _val(self) -> tuple[np.ndarray, np.ndarray]:
        queries, documents = self.val_words
        first, second = (
            self.towers["query"],
            self.towers["query" if self.settings.shared else "document"],
        )
        return (
            in_batches(lambda rows: first(queries[rows]), len(queries)),
            in_batches(lambda rows: second(documents[rows]), len(documents)),
        )

    def validate(self) -> float:
        val = self.parts["val"]
        return rank(cosines(*self._val()), val.pairs, len(val.documents)).mrr()

    def finish(self, folder: Path) -> None:
        rankings = hybrid_rankings(cosines(*self._val()), BM25_WEIGHTS, self.parts["val"])
        self.config["bm25_weight"] = BM25_WEIGHTS[np.argmax([r.ndcg(10) for r in rankings])]

    def test(self, model: Model) -> tuple[Metrics, dict[str, Metrics]]:
        return text_retrieval(model, self.parts["test"]), {"bm25": bm25_metrics(self.parts["test"])}

    def example(self, data: Path) -> list[str]:
        return ["search", str(data), self.parts["test"].queries[0]]
