"""Towers that start apart and learn apart. The cosine of their joined vectors is their mean."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from towers.heads import Head
from towers.text import TextTower


def _joined(vectors: list[Tensor]) -> Tensor:
    return torch.cat(vectors, -1) * len(vectors) ** -0.5


class TextEnsemble(TextTower):
    """The members' tables lie side by side in one, so that each word is looked up once."""

    def __init__(self, members: Sequence[TextTower]) -> None:
        first = members[0]
        super().__init__(1, 1, first.dim * len(members), word_dropout=first.word_dropout)
        self.table = nn.Parameter(torch.cat([member.table for member in members], 1))
        self.members: Any = nn.ModuleList(members)
        self.lexical = first.lexical
        for member in members:
            del member.table

    def compose(self, vectors: Tensor, *matrices: Tensor) -> Tensor:
        parts = zip(self.members, vectors.chunk(len(self.members), 1), strict=True)
        return _joined([member.compose(part.contiguous(), *matrices) for member, part in parts])


class HeadEnsemble(Head):
    """The features are standardised once, here: each member's own step stays the identity."""

    def __init__(self, members: Sequence[Head]) -> None:
        super().__init__(members[0].inputs, 1)
        del self.layers
        self.members = nn.ModuleList(members)

    def forward(self, features: Tensor) -> Tensor:
        standard = (features - self.mean) / self.spread
        return _joined([member(standard) for member in self.members])


def ensemble(members: Sequence[Any]) -> nn.Module:
    """Text towers or heads as one. A lone member is itself."""
    if len(members) == 1:
        return members[0]
    return HeadEnsemble(members) if isinstance(members[0], Head) else TextEnsemble(members)
