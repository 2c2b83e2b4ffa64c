"""Recommending items with a multi-view model."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from dmsm.errors import DmsmError, suggest
from dmsm.index.collection import Hit
from dmsm.runtime.catalog import Recommender
from dmsm.runtime.model import ModelLike, load
from dmsm.runtime.runs import Run


@lru_cache(maxsize=2)
def _opened(run: Run, digest: str) -> Recommender:
    return Recommender(run)


def _place(name: str, names: list[str], noun: str) -> int:
    if name not in names:
        raise DmsmError(f"The model knows no {noun} {name!r}. {suggest(name, names[:5000])}")
    return names.index(name)


def recommend(
    model: ModelLike,
    user: str | None = None,
    liked: Sequence[str] = (),
    domain: str | None = None,
    k: int = 10,
) -> list[Hit]:
    """The best items for a known user, or for one who liked some. Their own are left out."""
    model = load(model)
    model.require("views")
    if user is None and not liked:
        raise DmsmError("Give a known user with --user, or some items with --liked.")
    if k < 1:
        raise DmsmError(f"k is {k}; ask for at least 1 result.")
    assert model.run
    recommender = _opened(model.run, model.run.digest)
    catalog = recommender.catalog
    history = (
        [] if user is None else list(catalog.histories[_place(str(user), catalog.users, "user")])
    )
    history += [_place(str(item), catalog.items, "item") for item in liked]
    allowed = np.ones(len(catalog.items), bool)
    if domain:
        allowed = catalog.domain_of == _place(domain.lower(), catalog.domains, "domain")
    allowed[history] = False
    scores, places = recommender.scores(history), np.flatnonzero(allowed)
    top = places[np.argsort(-scores[places], kind="stable")[:k]]
    return [Hit(catalog.items[at], float(scores[at]), catalog.titles[at]) for at in top]
