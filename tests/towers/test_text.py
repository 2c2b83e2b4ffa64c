from functools import partial

import pytest
import torch
import torch.nn.functional as F

from dmsm.train.task import feature_counts
from towers.cdssm import CDSSM
from towers.dssm import DSSM
from towers.hashing import Hasher
from towers.heads import Adapter
from towers.rdssm import RDSSM

TEXTS = ["a dog bites a man", "a man bites a dog", "", "one", "seven words are in this longer text"]
HASHER = Hasher.fit(TEXTS, 100)
TOWERS = [
    DSSM,
    partial(DSSM, width=16, dim=16, lexical=True),
    *(partial(CDSSM, depth=depth, pooling=mode) for depth in (1, 3) for mode in ("max", "mean")),
    partial(CDSSM, width=16, dim=16, window=5, lexical=True),
    *(
        partial(RDSSM, cell=cell, bidirectional=both, pooling=mode)
        for cell, mode in (("rnn", "mean"), ("lstm", "last"), ("gru", "max"))
        for both in (False, True)
    ),
]


@pytest.mark.parametrize("make", TOWERS)
def test_padding_and_neighbours_never_change_a_vector(make):
    tower = make(HASHER.rows).eval()
    for parameter in tower.parameters():  # zero biases would hide a leak from padding
        torch.nn.init.normal_(parameter, std=0.1)
    together = tower(HASHER([*TEXTS, "long " * 40]))[:-1]
    alone = torch.cat([tower(HASHER([text])) for text in TEXTS])
    torch.testing.assert_close(together, alone, atol=1e-5, rtol=0)
    torch.testing.assert_close(together.norm(dim=1), torch.ones(len(TEXTS)))


@pytest.mark.parametrize(("make", "sees_order"), [(DSSM, False), (CDSSM, True), (RDSSM, True)])
def test_only_the_bag_ignores_word_order(make, sees_order):
    first, second = make(HASHER.rows)(HASHER(TEXTS[:2]))
    assert torch.allclose(first, second, atol=1e-5) != sees_order


def test_the_sparse_convolution_equals_the_papers_dense_one():
    tower, text = CDSSM(HASHER.rows, channels=8), TEXTS[-1]
    dense = torch.tensor(feature_counts(HASHER(text.split()), HASHER.rows).toarray())
    kernel = tower.table.reshape(HASHER.rows, 3, 8).permute(2, 0, 1)
    pooled = torch.tanh(F.conv1d(dense.T[None], kernel, tower.bias, padding=1)).amax(2)
    torch.testing.assert_close(tower(HASHER([text])), F.normalize(tower.project(pooled)))


def test_an_adapter_starts_as_no_change():
    vectors = F.normalize(torch.randn(3, 8))
    torch.testing.assert_close(Adapter(8, [4], 0.3)(vectors), vectors)
