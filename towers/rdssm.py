"""R-DSSM (Palangi et al., 2014-16): a recurrent network over word vectors."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from towers.text import TextTower, check_pooling, pool

CELLS = {"rnn": nn.RNN, "lstm": nn.LSTM, "gru": nn.GRU}


class RDSSM(TextTower):
    """As published, the embedding is the last word's state: `pooling="last", dim=None`."""

    def __init__(
        self,
        rows: int,
        width: int = 384,
        cells: int = 96,
        cell: str = "lstm",
        bidirectional: bool = False,
        pooling: str = "last",
        dim: int | None = None,
        **shared: Any,
    ) -> None:
        if cell not in CELLS:
            raise ValueError(f"cell must be rnn, lstm or gru, not {cell!r}")
        states = cells * (1 + bidirectional)
        super().__init__(rows, width, dim or states, **shared)
        nn.init.normal_(self.table, std=0.1)
        self.directions = nn.ModuleList(
            CELLS[cell](width, cells, batch_first=True) for _ in range(1 + bidirectional)
        )
        self.project = nn.Linear(states, dim) if dim else nn.Identity()
        self.pooling = check_pooling(pooling)

    def read(self, vectors: Tensor, index: Tensor) -> Tensor:
        # Reversing only the real words keeps padding last, where no state reads it.
        places = (index > 0).sum(1, True) - 1 - torch.arange(index.shape[1], device=index.device)
        orders = index, index.gather(1, places.clamp(min=0))
        states = [
            pool(rnn(F.embedding(order, vectors))[0], index, self.pooling)
            for rnn, order in zip(self.directions, orders, strict=False)
        ]
        return self.project(torch.cat(states, -1))
