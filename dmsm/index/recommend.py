"""Recommending items with a multi-view model."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from dmsm.data.interactions import Interactions
from dmsm.errors import DmsmError, suggest
from dmsm.index.collection import Hit
from dmsm.runtime.model import ModelLike, load
from dmsm.runtime.runs import ITEM_VECTORS, Run
from dmsm.runtime.views import ViewScorer, open_network, read_catalog
from towers.multiview import Items, MultiView


@lru_cache(maxsize=2)
def _opened(run: Run, digest: str) -> tuple[Interactions, MultiView, np.ndarray]:
    return read_catalog(run), open_network(run), np.load(run.folder / ITEM_VECTORS)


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
    catalog, network, vectors = _opened(model.run, model.run.digest)
    history = (
        [] if user is None else list(catalog.histories[_place(str(user), catalog.users, "user")])
    )
    history += [_place(str(item), catalog.items, "item") for item in liked]
    allowed = np.ones(len(catalog.items), bool)
    if domain:
        allowed = catalog.domain_of == _place(domain.lower(), catalog.domains, "domain")
    allowed[history] = False
    taken = np.array(history)
    words = model.run.hasher(map(catalog.text, taken))
    own = ViewScorer(network, Items(words, catalog.domain_of[taken], taken + 1))
    scores, places = vectors @ own.users([np.arange(len(taken))])[0], np.flatnonzero(allowed)
    top = places[np.argsort(-scores[places], kind="stable")[:k]]
    return [Hit(catalog.items[at], float(scores[at]), catalog.titles[at]) for at in top]
