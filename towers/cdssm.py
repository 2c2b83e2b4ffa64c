"""C-DSSM, or CLSM (Shen et al., CIKM 2014): a convolution over words, pooled over positions."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from towers.text import TextTower, check_pooling, gather_sum, pool, tanh_layers


class CDSSM(TextTower):
    """With `width=None` the first convolution reads trigram counts directly, as in the paper.

    A `width` puts word vectors of that size before it. `depth` stacks convolutions.
    """

    def __init__(
        self,
        rows: int,
        width: int | None = None,
        channels: int = 300,
        dim: int = 128,
        window: int = 3,
        depth: int = 1,
        pooling: str = "max",
        **shared: Any,
    ) -> None:
        if window % 2 == 0:
            raise ValueError(f"window must be odd, not {window}")
        super().__init__(rows, width or window * channels, dim, **shared)
        self.window, self.pooling = window, check_pooling(pooling)
        self.kernel = nn.Linear(width, window * channels, bias=False) if width else nn.Identity()
        if width:
            nn.init.normal_(self.table, std=0.1)
        self.bias = nn.Parameter(torch.zeros(channels))
        self.stack = nn.ModuleList(
            nn.Conv1d(channels, channels, window, padding=window // 2) for _ in range(depth - 1)
        )
        self.project = tanh_layers([channels, dim])

    def spread(self, vectors: Tensor) -> Tensor:
        """The convolution is linear, so a word's part in each place of a window is found once."""
        return self.kernel(vectors).reshape(-1, len(self.bias))  # (words * window, channels)

    def read(self, vectors: Tensor, index: Tensor) -> Tensor:
        edged, length = F.pad(index, (self.window // 2,) * 2), index.shape[1]
        places = [edged[:, at : at + length] * self.window + at for at in range(self.window)]
        x = gather_sum(vectors, torch.stack(places, -1))  # each word with its neighbours
        if self.pooling == "max" and not self.stack:  # tanh keeps order, so it can come after
            return self.project(torch.tanh(pool(x, index, "max") + self.bias))
        x = torch.tanh(x + self.bias)
        for convolution in self.stack:
            x = x * (index > 0).unsqueeze(-1)
            x = torch.tanh(convolution(x.transpose(1, 2))).transpose(1, 2)
        return self.project(pool(x, index, self.pooling))
