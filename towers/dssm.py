"""DSSM (Huang et al., CIKM 2013): a bag of letter trigrams through tanh layers."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from towers.text import TextTower, gather_sum, tanh_layers


class DSSM(TextTower):
    """Trigram counts -> `width` -> each of `hidden` -> `dim`. The defaults are the paper's."""

    def __init__(
        self,
        rows: int,
        width: int = 300,
        hidden: Sequence[int] = (300,),
        dim: int = 128,
        **shared: Any,
    ) -> None:
        super().__init__(rows, width, dim, **shared)
        self.bias = nn.Parameter(torch.zeros(width))
        self.layers = tanh_layers([width, *hidden, dim])

    def read(self, vectors: Tensor, index: Tensor) -> Tensor:
        x = torch.tanh(gather_sum(vectors, index) + self.bias)  # the first layer
        return self.layers(x)
