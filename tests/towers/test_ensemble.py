import copy

import pytest
import torch

from towers.cdssm import CDSSM
from towers.dssm import DSSM
from towers.ensemble import ensemble
from towers.hashing import Hasher
from towers.heads import Head

TEXTS = ["a red flower", "two dogs run on the beach at dawn", "red", "an unseen wörd"]


def assert_mean_of_cosines(whole, members, inputs):
    found = whole.eval()(inputs)
    each = [member.eval()(inputs) for member in members]
    torch.testing.assert_close(found @ found.T, torch.stack([x @ x.T for x in each]).mean(0))


@pytest.mark.parametrize("kind", [DSSM, CDSSM])
@pytest.mark.parametrize("lexical", [False, True])
def test_text_towers_score_as_their_mean(kind, lexical):
    hasher = Hasher.fit(TEXTS[:3], 100, True)
    members = [kind(hasher.rows, width=8, dim=8, lexical=lexical) for _ in range(3)]
    assert_mean_of_cosines(ensemble(copy.deepcopy(members)), members, hasher(TEXTS))


def test_heads_score_as_their_mean():
    features = torch.randn(6, 5, generator=torch.Generator().manual_seed(0)) * 3 + 2
    members = [Head(5, 4, [7]) for _ in range(3)]
    whole = ensemble(copy.deepcopy(members))
    for head in (whole, *members):
        head.standardise(features)
    assert_mean_of_cosines(whole, members, features)
