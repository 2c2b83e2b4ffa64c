"""The "nothing matches" rule: the best score is under the model's floor."""

from collections.abc import Iterator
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


def report() -> None:
    def rows() -> Iterator[list[Any]]:
        for name, own, other in (
            ("siglip2", "pascal", "flowers"),
            (FLOWERS_RUN, "flowers", "pascal"),
        ):
            model, pairs = dmsm.load(name), _pairs(own, "test")
            floor, (sentences, words) = model.floor or 0, _true_scores(model, pairs)
            captions = _pairs(other, "test").captions
            foreign = _scores(model, pairs, captions[:: len(captions) // FOREIGN][:FOREIGN]).max(1)
            best = _scores(model, pairs, pairs.captions).max(1)
            shares = (
                f"{np.mean(x < floor):.1%}" if len(x) else ""
                for x in (best, sentences, words, foreign)
            )
            yield [f"{'Untrained' if name == 'siglip2' else 'Trained'}, {own}", floor, *shares]

    hidden = ["True caption hidden", "If its photo stood alone", "The same, one word"]
    table(["Model, photos", "Floor", *hidden, "Other set's captions refused"], rows())


if __name__ == "__main__":
    main(choose, report)
