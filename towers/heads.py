"""Small trained heads over a frozen network's features."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from towers.text import tanh_layers


class Head(nn.Module):
    """Standardised features -> a unit vector.

    DMSM's (Fang et al., CVPR 2015) is three tanh layers: `hidden=(300, 300), tanh=True`.
    """

    mean: Tensor
    spread: Tensor

    def __init__(
        self,
        inputs: int,
        dim: int,
        hidden: Sequence[int] = (),
        tanh: bool = False,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.inputs, self.dropout = inputs, dropout
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("spread", torch.ones(inputs))
        sizes = [inputs, *hidden, dim]
        self.layers = tanh_layers(sizes) if tanh else nn.Sequential(nn.Linear(inputs, sizes[1]))
        for size, following in () if tanh else pairwise(sizes[1:]):
            self.layers.extend([nn.GELU(), nn.Dropout(dropout / 2), nn.Linear(size, following)])

    def standardise(self, features: Tensor) -> None:
        spread, self.mean = torch.std_mean(features, 0, correction=0)
        self.spread = spread + 0.1 * spread.mean() + 1e-8  # so that a dead feature stays quiet

    def forward(self, features: Tensor) -> Tensor:
        x = (features - self.mean) / self.spread
        if self.training:  # `F.dropout`, whose sampling on a CPU costs more than the layers do
            x = x * (torch.rand_like(x) >= self.dropout) / (1 - self.dropout)
        return F.normalize(self.layers(x), dim=-1)


class Adapter(Head):
    """A correction to vectors that already match. It starts as no change at all."""

    def __init__(self, inputs: int, hidden: Sequence[int] = (), dropout: float = 0.0) -> None:
        super().__init__(inputs, inputs, hidden, dropout=dropout)
        self.gate = nn.Parameter(torch.zeros(()))

    def forward(self, features: Tensor) -> Tensor:
        # The gate is scaled so that it opens within a short run at the usual learning rate.
        return F.normalize(features + 10 * self.gate * super().forward(features), dim=-1)
