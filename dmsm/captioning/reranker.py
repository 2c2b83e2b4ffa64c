"""One linear model picks among candidate captions (after Fang et al., 2015)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dmsm.captioning.candidates import Candidate
from dmsm.data.tables import parse_json, read_text
from dmsm.errors import DmsmError
from dmsm.files import write_json
from dmsm.metrics.ngrams import Ngrams
from dmsm.metrics.tokens import tokenize

Weights = Mapping[str, float]

FORMAT = 1
DEFAULT_WEIGHTS = Path(__file__).with_name("weights.json")
FEATURES = ("similarity", "likelihood", "length", "consensus", "bank_consensus", "borrowed")
MAX_CANDIDATES = 1000  # consensus compares every pair
RIDGE = 1e-3
_FUNCTION_WORDS = frozenset(
    "a an the of in on at to is are with and its it that this some by from for as has".split()  # noqa: SIM905
)


def plain_rarity(word: str) -> float:
    """A word's weight where there is no bank to count it in."""
    return 0.3 if word in _FUNCTION_WORDS else 3.0


def features(candidates: Sequence[Candidate], rarity: Callable[[str], float]) -> np.ndarray:
    """(candidates, `FEATURES`), each measured from its mean over this photo's candidates."""
    if (count := len(candidates)) > MAX_CANDIDATES:
        raise DmsmError(f"A photo has {count:,} candidates; the limit is {MAX_CANDIDATES:,}.")
    grams = Ngrams([tokenize(candidate.caption) for candidate in candidates])
    pairs = np.divmod(np.arange(count * count), count)
    agreement = grams.cider(grams.summed(rarity), *pairs).reshape(count, count)
    borrowed = np.array([candidate.source == "bank" for candidate in candidates])
    draws = np.array([max(candidate.draws, 1) for candidate in candidates])

    def consensus(voters: np.ndarray) -> np.ndarray:
        votes = np.maximum(voters - np.eye(count), 0)  # nobody votes for themselves
        return (agreement * votes).sum(1) / np.maximum(votes.sum(1), 1)

    cosines = np.array([candidate.similarity for candidate in candidates], float)
    odds = np.array([candidate.log_probability for candidate in candidates], float)
    known = ~np.isnan(odds)
    columns = (
        cosines / max(abs(cosines).max(), 1e-6),  # models differ in the scale of their cosines
        np.where(known, odds, odds[known].mean() if known.any() else 0),
        grams.lengths,
        consensus(draws * ~borrowed),
        consensus(1.0 * borrowed),
        borrowed,
    )
    table = np.stack(columns, 1)
    return table - table.mean(0)


def rerank(candidates: Sequence[Candidate], table: np.ndarray, weights: Weights) -> list[Candidate]:
    """The candidates, best first, each with its score and the parts of that."""
    scored = [
        replace(candidate, score=sum(parts), why=dict(zip(FEATURES, parts, strict=True)))
        for candidate, parts in zip(
            candidates, (table * [weights[f] for f in FEATURES]).tolist(), strict=True
        )
    ]
    return sorted(scored, key=lambda candidate: -candidate.score)


def fit_weights(tables: Sequence[np.ndarray], rewards: Sequence[np.ndarray]) -> Weights:
    """Least squares on how much better than its photo's others each candidate's reward is."""
    x, y = np.concatenate(tables), np.concatenate([reward - reward.mean() for reward in rewards])
    scale = np.maximum(x.std(0), 1e-9)
    x = x / scale
    weights = np.linalg.solve(x.T @ x / len(x) + RIDGE * np.eye(len(FEATURES)), x.T @ y / len(x))
    return dict(zip(FEATURES, np.round(weights / scale, 5).tolist(), strict=True))


def read_weights(path: Path) -> dict[str, Weights]:
    """Sets of weights by when they apply: "alone", "bank", or "own_bank" for a run's captions."""
    data = parse_json(read_text(path), path)
    try:
        if data["format"] > FORMAT:
            raise DmsmError(f"{path} was written by a newer dmsm. Upgrade dmsm to use it.")
        return {case: {f: float(w[f]) for f in FEATURES} for case, w in data["weights"].items()}
    except (KeyError, TypeError, ValueError, AttributeError):
        raise DmsmError(f"{path} holds no reranker weights. Make some with `dmsm refit`.") from None


def write_weights(path: Path, weights: Mapping[str, Weights]) -> None:
    write_json(path, {"format": FORMAT, "weights": weights})
