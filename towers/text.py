"""What every text tower shares: the trigram table, and the way from words to a unit vector."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from towers.hashing import Words


def gather_sum(rows: Tensor, index: Tensor) -> Tensor:
    """`rows[index].sum(-2)`, without the large tensor in between."""
    if torch.onnx.is_in_onnx_export():  # a bag exports as a slow loop
        return rows[index].sum(-2)
    bags = F.embedding_bag(index.flatten(0, -2), rows, mode="sum")
    return bags.unflatten(0, index.shape[:-1])


def check_pooling(mode: str) -> str:
    if mode not in ("max", "mean", "last"):
        raise ValueError(f"pooling must be max, mean or last, not {mode!r}")
    return mode


def pool(x: Tensor, index: Tensor, mode: str) -> Tensor:
    """The "max", "mean" or "last" of (batch, length, width) over each text's real words."""
    real = (index > 0).unsqueeze(-1)
    if mode == "mean":
        return (x * real).sum(1) / real.sum(1)
    if mode == "last":
        return x[torch.arange(x.shape[0]), real.sum((1, 2)) - 1]
    x = x + torch.where(real, 0.0, -1e4)
    if torch.onnx.is_in_onnx_export():
        return x.amax(1)
    # Several times sooner than `amax`, forwards and backwards.
    return F.max_pool2d(x.transpose(1, 2).unsqueeze(-1), (x.shape[1], 1)).flatten(1)


def tanh_layers(sizes: Sequence[int]) -> nn.Sequential:
    """The papers' stack: tanh on every layer, from a Glorot-uniform start."""
    layers = nn.Sequential()
    for inputs, outputs in pairwise(sizes):
        layers.extend([linear := nn.Linear(inputs, outputs), nn.Tanh()])
        nn.init.xavier_uniform_(linear.weight)
        nn.init.zeros_(linear.bias)
    return layers


class TextTower(nn.Module):
    """A table of `rows` by `width` under a network that a subclass writes as `read`.

    A `lexical` tower adds the plain sum of its word vectors to that. It matches on shared words
    from the first step, which counts for more than depth when there are only thousands of pairs.
    """

    def __init__(
        self, rows: int, width: int, dim: int, lexical: bool = False, word_dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.table = nn.Parameter(nn.init.xavier_uniform_(torch.empty(rows, width)))
        self.dim, self.lexical, self.word_dropout = dim, lexical, word_dropout
        if lexical and dim != width:
            raise ValueError(f"a lexical tower's dim ({dim}) must equal its width ({width})")
        if lexical:
            nn.init.normal_(self.table, std=0.1)
            self.gate = nn.Parameter(torch.tensor(0.3))

    def spread(self, vectors: Tensor) -> Tensor:
        """Work for `read` that is done once for each distinct word."""
        return vectors

    def read(self, vectors: Tensor, index: Tensor) -> Tensor:
        """(words, width) and word numbers (batch, length), 0 for padding -> (batch, dim)."""
        raise NotImplementedError

    def embed(self, words: Words) -> Tensor:
        """Each distinct word's vector: the sum of its features' rows. Row 0 is zero."""
        features, starts = (
            torch.as_tensor(x, device=self.table.device)
            for x in (words.features, words.word_starts[:-1])
        )
        return F.embedding_bag(features, self.table, starts, mode="sum")

    def compose(self, vectors: Tensor, *matrices: Tensor) -> Tensor:
        """The texts' unit vectors. The runtime exports this, and reads the table from disk."""
        spread = self.spread(vectors)
        x = F.normalize(torch.cat([self.read(spread, index) for index in matrices]), dim=-1)
        if self.lexical:
            bag = torch.cat([gather_sum(vectors, index) for index in matrices])
            x = F.normalize(F.normalize(bag, dim=-1) + self.gate * x, dim=-1)
        return x

    def forward(self, words: Words) -> Tensor:
        if self.training and self.word_dropout:
            words = words.keeping(torch.rand(len(words.tokens)).numpy() >= self.word_dropout)
        matrices, order = words.padded()
        on_device = (torch.as_tensor(index, device=self.table.device) for index in matrices)
        return self.compose(self.embed(words), *on_device)[order]
