"""Scoring a photo model on captions with known photos."""

import numpy as np

from dmsm.data.photos import PhotoPairs
from dmsm.digests import photo_digests
from dmsm.files import cache_dir
from dmsm.index.store import Store
from dmsm.metrics.retrieval import both_directions
from dmsm.runtime.model import Model


def photo_groups(pairs: PhotoPairs) -> list[str]:
    """What a split keeps together: each row's photo, by content, whatever its name."""
    digests = photo_digests(list(map(str, pairs.photos)), cache_dir())
    names = [digest.hex() if isinstance(digest, bytes) else digest.name for digest in digests]
    return [names[at] for at in pairs.owner]


def photo_retrieval(model: Model, pairs: PhotoPairs) -> dict[str, dict[str, float]]:
    photos, unreadable = Store(model.image_encoder()).photos(pairs.photos)
    pairs = pairs.without(unreadable)
    return both_directions(Store(model.text_encoder()).texts(pairs.captions), photos, pairs.owner)


def chance_metrics(pairs: PhotoPairs) -> dict[str, dict[str, float]]:
    """The scores of random vectors."""
    random = np.random.default_rng(0)
    texts, photos = (
        random.standard_normal((len(side), 64), np.float32)
        for side in (pairs.captions, pairs.photos)
    )
    return both_directions(texts, photos, pairs.owner)
