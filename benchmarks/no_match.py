"""The "nothing matches" rule: the best score is under the model's floor."""

from typing import Any

import numpy as np

import dmsm
from benchmarks.harness import DATA, FLOWERS_RUN, main, table
from dmsm.data.photos import PhotoPairs, read_photo_pairs
from dmsm.index.store import Store
from dmsm.train.photos import MISSED

# Short queries score lower than sentences. A photo has one of these if most of its captions do.
WORDS = "dog cat horse sheep cow bird bus car train boat plane bike bottle chair table woman man"
FOREIGN = 300  # captions of the other set, as queries that should match nothing


def _pairs(name: str, split: str) -> PhotoPairs:
    pairs = read_photo_pairs(DATA / name)
    return pairs.subset(np.array(pairs.splits) == split)


def _scores(model: dmsm.Model, pairs: PhotoPairs, queries: list[str]) -> np.ndarray:
    photos, _ = Store(model.image_encoder()).photos(pairs.photos)
    return Store(model.text_encoder()).texts(queries) @ photos.T


def _true_scores(model: dmsm.Model, pairs: PhotoPairs) -> tuple[np.ndarray, np.ndarray]:
    """Of each caption with its own photo, and of single words with the photos that have them."""
    own = _scores(model, pairs, pairs.captions)[np.arange(len(pairs.owner)), pairs.owner]
    said = [[word in text.lower().split() for text in pairs.captions] for word in WORDS.split()]
    has = np.array([np.bincount(pairs.owner, row) > np.bincount(pairs.owner) / 2 for row in said])
    return own, _scores(model, pairs, WORDS.split())[has]


def choose() -> None:
    floors = [np.percentile(x, MISSED) for x in _true_scores(dmsm.load(), _pairs("pascal", "val"))]
    table(["Val: floor for sentences", "For single words"], [list(map(float, floors))])


def _row(label: str, model: dmsm.Model, pairs: PhotoPairs, others: list[str]) -> list[Any]:
    def refused(queries: list[str], scores: np.ndarray) -> str:
        verdicts = [not model.matches(*both) for both in zip(queries, scores, strict=True)]
        return f"{np.mean(verdicts):.1%}" if verdicts else ""

    sentences, words = _true_scores(model, pairs)
    foreign = others[:: len(others) // FOREIGN][:FOREIGN]
    return [
        label,
        refused(pairs.captions, _scores(model, pairs, pairs.captions).max(1)),
        refused(pairs.captions, sentences),
        refused(["word"] * len(words), words),
        refused(foreign, _scores(model, pairs, foreign).max(1)),
    ]


def report() -> None:
    pascal, flowers = _pairs("pascal", "test"), _pairs("flowers", "test")
    hidden = ["True caption hidden", "If its photo stood alone", "The same, for one word"]
    rows = [
        _row("`siglip2`, Pascal", dmsm.load(), pascal, flowers.captions),
        _row("Trained, flowers", dmsm.load(FLOWERS_RUN), flowers, pascal.captions),
    ]
    table(["Model, photos", *hidden, "Other set's captions refused"], rows)


if __name__ == "__main__":
    main(choose, report)
