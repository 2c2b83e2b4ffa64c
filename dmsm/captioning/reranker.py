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
FEATURES = (
    "similarity",
    "likelihood",
    "length",
    "shortness",
    "consensus",
    "bank_consensus",
    "borrowed",
)
MAX_CANDIDATES = 1000  # consensus compares every pair
RIDGE = 4e-3
SHORT = 8  # words; a caption below this tends to leave something out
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
        np.maximum(SHORT - grams.lengths, 0),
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
    """Maximise the expected reward of a softmax choice among each photo's candidates."""
    from scipy.optimize import minimize

    x, y = np.concatenate(tables), np.concatenate(rewards)
    y, scale = y / max(y.mean(), 1e-9), np.maximum(x.std(0), 1e-9)
    x, sizes = x / scale, np.array(list(map(len, tables)))
    starts, photo = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)

    def cost(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = x @ weights
        odds = np.exp(scores - np.maximum.reduceat(scores, starts)[photo])
        chances = odds / np.add.reduceat(odds, starts)[photo]
        expected = np.add.reduceat(chances * y, starts)
        gradient = chances * (y - expected[photo]) @ x / len(sizes)
        return RIDGE * weights @ weights - expected.mean(), 2 * RIDGE * weights - gradient

    weights = minimize(cost, np.zeros(len(FEATURES)), jac=True, method="L-BFGS-B").x
    return dict(zip(FEATURES, np.round(weights / scale, 4).tolist(), strict=True))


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
