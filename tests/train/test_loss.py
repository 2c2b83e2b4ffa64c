import numpy as np
import pytest
import torch

from dmsm.train.loop import batches
from dmsm.train.loss import softmax_loss
from dmsm.train.task import KnownPairs, sentence_numbers

SAME, NONE = torch.ones(20, 1), torch.zeros(20, 20, dtype=torch.bool)


def test_the_loss_is_the_softmax_of_scaled_cosines():
    loss = softmax_loss(torch.eye(2), torch.eye(2), NONE[:2, :2], gamma=3)
    assert loss.item() == pytest.approx(np.log(1 + np.exp(-3)), abs=1e-6)


def test_just_the_asked_number_of_negatives_is_drawn_afresh():
    assert softmax_loss(SAME, SAME, NONE, 10, negatives=4).item() == pytest.approx(np.log(5))
    vectors = torch.randn(20, 4)
    assert (
        len({softmax_loss(vectors, vectors.flip(0), NONE, 1, negatives=4).item() for _ in range(3)})
        == 3
    )


@pytest.mark.parametrize("negatives", [None, 4])
def test_related_pairs_are_never_negatives(negatives):
    assert softmax_loss(SAME, SAME, ~NONE, 10, negatives).item() == 0


def test_a_photos_other_captions_and_the_same_sentence_are_related():
    sentences = sentence_numbers(["A red rose.", "thorns", "a red rose", "a bus"])
    related = KnownPairs(sentences, np.array([0, 0, 1, 2])).among(np.arange(4))
    assert related.astype(int).tolist() == [[1, 1, 1, 0], [1, 1, 0, 0], [1, 1, 1, 0], [0, 0, 0, 1]]


def test_an_epoch_has_each_pair_once_with_its_group_beside_it():
    groups, stream = np.arange(40) % 10, batches(np.arange(40) % 10, 8, together=2, seed=0)
    rows = np.concatenate([next(stream) for _ in range(5)])
    assert sorted(rows) == list(range(40))
    assert (groups[rows[::2]] == groups[rows[1::2]]).all()
