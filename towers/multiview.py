"""MV-DSSM (Elkahky, Song and He, WWW 2015): one user tower, and an item tower for each domain.

A user is read as a text whose words are the items that they took.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from towers.dssm import DSSM
from towers.hashing import Words
from towers.text import gather_sum


@dataclass(frozen=True)
class Items:
    words: Words  # title and category
    views: np.ndarray  # each item's domain
    rows: np.ndarray  # its number among the items seen in training, from 1; else 0

    def __getitem__(self, at: np.ndarray) -> "Items":
        return Items(self.words[at], self.views[at], self.rows[at])


class MultiView(nn.Module):
    """With `lexical` the towers share one table, and three things join the paper's model.

    Each known item has a learned offset, recent items count for more, and one more coordinate
    holds an item's popularity, which a cosine of texts cannot.
    """

    popularity: Tensor

    def __init__(self, rows: int, domains: int, items: int, **tower: Any) -> None:
        super().__init__()
        self.user = DSSM(rows, **tower)
        self.views = nn.ModuleList(DSSM(rows, **tower) for _ in range(domains))
        self.lexical = self.user.lexical
        self.register_buffer("popularity", torch.zeros(items + 1))  # the log of 1 + takers
        if self.lexical:
            for view in self.views:
                del view.table
            self.offsets = nn.Embedding(items + 1, self.user.dim, padding_idx=0)
            nn.init.zeros_(self.offsets.weight)
            self.fame = nn.Parameter(torch.ones(domains))

    def _bags(self, tower: Any, items: Items) -> Tensor:
        """(1 + items, width): each item's features summed, under a row of zeros for padding."""
        vectors, (matrices, order) = tower.embed(items.words), items.words.padded()
        bags = torch.cat([gather_sum(vectors, self._tensor(index)) for index in matrices])[order]
        return self._finish(bags, self._tensor(items.rows))

    def _finish(self, bags: Tensor, rows: Tensor) -> Tensor:
        if self.lexical:
            bags = F.normalize(bags, dim=-1) + self.offsets(rows)
        return F.pad(bags, (0, 0, 1, 0))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.popularity.device)

    def encode_users(self, items: Items, histories: np.ndarray) -> Tensor:
        """`histories` is (users, length): places in `items`, newest first, then -1."""
        used, index = np.unique(np.append(histories, -1), return_inverse=True)
        bags = self._bags(self.user, items[used[1:] if len(used) > 1 else np.array([0])])
        return self._read(bags, self._tensor(index[:-1].reshape(histories.shape)))

    def forward(self, vectors: Tensor, words: Tensor, rows: Tensor) -> Tensor:
        """One user, from word vectors on, which is what the runtime exports.

        `words` (items, length) and `rows` are those of the user's items, newest first.
        """
        bags = self._finish(gather_sum(vectors, words), rows)
        return self._read(bags, torch.ones_like(rows).cumsum(0)[None])

    def _read(self, bags: Tensor, index: Tensor) -> Tensor:
        if not self.lexical:
            return self.user.compose(bags, index)
        index = torch.cat([index[:, :recent] for recent in (1, 3, 8, None)], 1)
        return F.normalize(F.pad(self.user.compose(bags, index), (0, 1), value=1.0), dim=-1)

    def encode_items(self, items: Items) -> Tensor:
        parts, places = [], []
        for number in np.unique(items.views):
            view: Any = self.views[number]
            places.append(at := np.flatnonzero(items.views == number))
            bags = self._bags(self.user if self.lexical else view, items[at])
            x = view.compose(bags, self._tensor(np.arange(len(at))[:, None] + 1))
            if self.lexical:
                popularity = self.popularity[self._tensor(items.rows[at])][:, None]
                angle = 0.1 * self.fame[number] * (popularity - self.popularity.mean())
                x = torch.cat([x * angle.cos(), angle.sin()], 1)
            parts.append(x)
        return torch.cat(parts)[np.argsort(np.concatenate(places))]
