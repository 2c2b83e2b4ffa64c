"""The recommendation protocol, and the baselines that a multi-view model is held against.

Each user's last item in a domain is ranked among 9 drawn uniformly from the domain's items that
they never took. "known" shows the rest of their history; "new" only its other domains.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from dmsm.data.interactions import Interactions
from dmsm.metrics.retrieval import TIE
from dmsm.runtime.streams import batched
from towers.hashing import Hasher

Scorer = Callable[[Sequence[np.ndarray]], np.ndarray]
"""Histories, oldest first -> their scores for every item, (histories, items)."""

Table = dict[str, dict[str, dict[str, float]]]

NEGATIVES = 9
_CELLS = 2**23  # scores held at a time


@dataclass(frozen=True)
class Case:
    history: np.ndarray
    candidates: np.ndarray  # the true item first
    taken: np.ndarray


class Protocol:
    def __init__(self, data: Interactions, users: np.ndarray) -> None:
        self.data = data
        self.cells: dict[tuple[str, str], list[Case]] = {}
        random = np.random.default_rng(0)
        for number, domain in enumerate(data.domains):
            pool = np.flatnonzero(data.domain_of == number)
            for taken in (data.histories[user] for user in users):
                inside = data.domain_of[taken] == number
                if not inside.any() or inside.sum() == len(pool):
                    continue
                last = taken[inside][-1]
                drawn = random.choice(pool, min(len(pool), NEGATIVES + inside.sum()), replace=False)
                candidates = np.append(last, drawn[~np.isin(drawn, taken)][:NEGATIVES])
                for cell, history in (("known", taken[taken != last]), ("new", taken[~inside])):
                    self.cells.setdefault((domain, cell), []).append(
                        Case(history, candidates, taken)
                    )

    def score(self, scorer: Scorer, catalogue: bool = True) -> Table:
        """Sampled MRR and precision@1 and, with `catalogue`, recall@10 in the whole domain."""
        table: Table = {}
        for (domain, cell), cases in self.cells.items():
            inside = self.data.domain_of == self.data.domains.index(domain)
            sampled, full = [], []
            for part in batched(cases, max(1, _CELLS // len(inside))):
                for case, scores in zip(part, scorer([case.history for case in part]), strict=True):
                    bar = scores[case.candidates[0]] - TIE  # ties go against the model
                    sampled.append(np.count_nonzero(~(scores[case.candidates] < bar)))
                    if catalogue:
                        ahead = inside & ~(scores < bar)
                        full.append(
                            1 + np.count_nonzero(ahead) - np.count_nonzero(ahead[case.taken])
                        )
            ranks = np.array(sampled)
            found = {"mrr": float(np.mean(1 / ranks)), "precision@1": float(np.mean(ranks == 1))}
            if catalogue:
                found["recall@10"] = float(np.mean(np.array(full) <= 10))
            table.setdefault(domain, {})[cell] = found
        return table


def mean_mrr(table: Table) -> float:
    return float(np.mean([cell["mrr"] for cells in table.values() for cell in cells.values()]))


def takers(data: Interactions, users: np.ndarray) -> np.ndarray:
    taken = np.concatenate([data.histories[user] for user in users])
    return np.bincount(taken, minlength=len(data.items))


def baselines(data: Interactions, train_users: np.ndarray, val: Protocol) -> dict[str, Scorer]:
    """Popularity, TF-IDF of the history, and their sum at the weight that is best on `val`."""
    popularity = np.log1p(takers(data, train_users)).astype(np.float32)
    words = Hasher([])(data.texts)
    vectors = sparse.csr_array(
        (np.ones(len(words.tokens), np.float32), words.tokens, words.text_starts)
    )
    vectors.sum_duplicates()
    vectors.data *= (
        np.log((1 + len(words)) / (1 + np.bincount(vectors.indices)))[vectors.indices] + 1
    )
    vectors = _unit_rows(vectors)
    transposed = vectors.T.tocsr()

    def tfidf(histories: Sequence[np.ndarray]) -> np.ndarray:
        items, starts = np.concatenate(histories), np.cumsum([0, *map(len, histories)])
        shape = len(histories), len(data.items)
        taken = sparse.csr_array((np.ones(len(items), np.float32), items, starts), shape)
        return (_unit_rows(taken @ vectors) @ transposed).toarray()

    def summed(weight: float) -> Scorer:
        return lambda histories: tfidf(histories) + weight * popularity

    weight = max((0.02, 0.05, 0.1), key=lambda w: mean_mrr(val.score(summed(w), catalogue=False)))
    return {
        "popularity": lambda histories: np.tile(popularity, (len(histories), 1)),
        "tfidf": tfidf,
        "popularity+tfidf": summed(weight),
    }


def _unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    norms = np.sqrt((matrix * matrix).sum(1))
    return sparse.csr_array(matrix * (1 / np.maximum(norms, 1e-9))[:, None])
