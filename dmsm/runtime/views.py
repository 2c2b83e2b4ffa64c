"""Running a multi-view model over a catalogue of items."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch

from dmsm.data.interactions import Interactions
from dmsm.errors import DmsmError, some
from dmsm.runtime.catalog import MAX_HISTORY
from dmsm.runtime.runs import Run
from towers.multiview import Items, MultiView

BATCH = 4096


def newest_first(histories: Sequence[np.ndarray]) -> np.ndarray:
    """Histories as `MultiView.encode_users` takes them."""
    matrix = np.full((len(histories), min(max(1, *map(len, histories)), MAX_HISTORY)), -1)
    for row, history in zip(matrix, histories, strict=True):
        row[: len(history)] = history[::-1][:MAX_HISTORY]
    return matrix


class ViewScorer:
    """Histories -> their cosine with every item."""

    def __init__(self, network: MultiView, items: Items) -> None:
        self.network, self.items = network, items

    @cached_property
    @torch.no_grad()
    def vectors(self) -> np.ndarray:
        parts = np.array_split(np.arange(len(self.items.views)), 1 + len(self.items.views) // BATCH)
        return torch.cat([self.network.encode_items(self.items[at]) for at in parts]).cpu().numpy()

    @torch.no_grad()
    def users(self, histories: Sequence[np.ndarray]) -> np.ndarray:
        return self.network.encode_users(self.items, newest_first(histories)).cpu().numpy()

    def __call__(self, histories: Sequence[np.ndarray]) -> np.ndarray:
        return self.users(histories) @ self.vectors.T


def open_network(run: Run) -> MultiView:
    network = run.tower("views")
    assert isinstance(network, MultiView)
    return network


def scorer_for(run: Run, trained: Interactions, data: Interactions) -> ViewScorer:
    """A model of the `trained` catalogue, over that of `data`. New items go by their text."""
    if unknown := [domain for domain in data.domains if domain not in trained.domains]:
        raise DmsmError(f"The model has no domain {unknown[0]!r}, only {some(trained.domains)}.")
    views = np.array([trained.domains.index(domain) for domain in data.domains])[data.domain_of]
    row = {item: at for at, item in enumerate(trained.items, 1)}
    rows = np.array([row.get(item, 0) for item in data.items])
    return ViewScorer(open_network(run), Items(run.hasher(data.texts), views, rows))
