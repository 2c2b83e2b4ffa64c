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
    "joint_consensus",
    "borrowed",
)
ORDER_WEIGHTS = (2, 1, 0.5, 0.5)  # long n-grams mostly echo the one caption that they came from
VOTE_SPREAD = 0.12  # a voter that fits this much worse than the best counts 1/e as much
# A few hundred photos cannot be trusted to find these signs.
SIGNS: dict[str, tuple[int | None, int | None]] = {
    **dict.fromkeys(("similarity", "likelihood"), (0, None)),
    **dict.fromkeys(("consensus", "bank_consensus", "joint_consensus"), (0, None)),
    "shortness": (None, 0),
}
RIDGE = 5e-3
SHORT = 7  # words; a caption below this tends to leave something out
_FUNCTION_WORDS = frozenset(
    "a an the of in on at to is are with and its it that this some by from for as has".split()  # noqa: SIM905
)


def plain_rarity(word: str) -> float:
    """A word's weight where there is no bank to count it in."""
    return 0.3 if word in _FUNCTION_WORDS else 3.0


def _consensus(grams: Ngrams, rarity: Callable[[str], float], votes: np.ndarray) -> np.ndarray:
    """Each sentence's overlap with the others in two groups, and with what both groups say.

    `votes` is (2, sentences). As in CIDEr-D, rare n-grams count most, and repeats gain nothing.
    """
    votes = votes / np.maximum(votes.sum(1, keepdims=True), 1e-30)
    total = np.zeros((len(grams.lengths), 3))
    for order, weight in enumerate(grams.summed(rarity)):
        vectors, norms = grams.weighted(order, weight)
        cells, shares = vectors.tocoo(), votes / norms
        own, bank = ((shares @ vectors)[:, cells.col] - shares[:, cells.row] * cells.data).clip(0)
        worth = ORDER_WEIGHTS[order] * weight[cells.col] / norms[cells.row]
        np.add.at(total, cells.row, (worth * [own, bank, np.sqrt(own * bank)]).T)
    return total


def features(candidates: Sequence[Candidate], rarity: Callable[[str], float]) -> np.ndarray:
    """(candidates, `FEATURES`), each measured from its mean over this photo's candidates."""
    grams = Ngrams([tokenize(candidate.caption) for candidate in candidates])
    sources = np.array([candidate.source for candidate in candidates])
    borrowed, spliced = sources == "bank", sources == "splice"
    cosines = np.array([candidate.similarity for candidate in candidates], float)
    fit = cosines / max(abs(cosines[~spliced]).max(), 1e-6)  # models differ in their scale
    votes = [max(c.draws, 1) for c in candidates] * np.exp((fit.clip(max=1) - 1) / VOTE_SPREAD)
    odds = np.array([candidate.log_probability for candidate in candidates], float)
    known = ~np.isnan(odds)
    columns = (
        fit,
        np.where(known, odds, odds[known].mean() if known.any() else 0),
        np.maximum(grams.lengths - SHORT, 0),
        np.maximum(SHORT - grams.lengths, 0),
        *_consensus(grams, rarity, votes * [~borrowed & ~spliced, borrowed]).T,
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

    bounds = [SIGNS.get(name, (None, None)) for name in FEATURES]
    weights = minimize(cost, np.zeros(len(FEATURES)), jac=True, bounds=bounds).x
    return dict(zip(FEATURES, np.round(weights / scale, 4).tolist(), strict=True))


def read_weights(path: Path) -> dict[str, Weights]:
    """Sets of weights, by the `case` of the pools that they apply to."""
    data = parse_json(read_text(path), path)
    try:
        if data["format"] > FORMAT:
            raise DmsmError(f"{path} was written by a newer dmsm. Upgrade dmsm to use it.")
        return {case: {f: float(w[f]) for f in FEATURES} for case, w in data["weights"].items()}
    except (KeyError, TypeError, ValueError, AttributeError):
        raise DmsmError(f"{path} holds no reranker weights. Make some with `dmsm refit`.") from None


def write_weights(path: Path, weights: Mapping[str, Weights]) -> None:
    write_json(path, {"format": FORMAT, "weights": weights})
