import json

import numpy as np
import pytest

from dmsm.data.generated import generated_set
from dmsm.data.interactions import read_interactions
from dmsm.evaluation.views import Protocol


@pytest.mark.parametrize("kind", ["photos", "text", "views"])
def test_the_command_repeats_a_runs_own_test_scores(cli, request, kind):
    run = request.getfixturevalue(f"{kind.replace('photos', 'photo')}_run")
    found = cli("eval", "retrieval", generated_set(kind), "--model", run, "--json")
    assert found == json.loads((run / "metrics.json").read_text())["test"]


def test_several_models_are_keyed_by_name(cli, photo_run, tiny):
    models = "--model", photo_run, "--model", tiny
    found = cli("eval", "retrieval", generated_set("photos"), *models, "--json")
    assert found[str(photo_run)]["text_to_image"]["mrr"] > 2 * found[tiny]["text_to_image"]["mrr"]


def test_a_beir_folder_is_searched_whole(cli, text_run, real_data):
    found = cli("eval", "retrieval", real_data / "cranfield", "--model", text_run, "--json")
    assert 0.05 < found["ndcg@10"] <= found["hybrid"]["ndcg@10"] < 0.5


def test_the_protocol_hides_the_answer_and_gives_ties_no_credit():
    data = read_interactions(generated_set("views"))
    protocol = Protocol(data, np.arange(50))
    for (domain, cell), cases in protocol.cells.items():
        for case in cases:
            assert case.candidates[0] not in case.history
            assert not np.isin(case.candidates[1:], case.taken).any()
            assert cell == "known" or data.domains.index(domain) not in data.domain_of[case.history]
    table = protocol.score(lambda histories: np.zeros((len(histories), len(data.items))))
    assert table["gear"]["new"] == pytest.approx({"mrr": 0.1, "precision@1": 0, "recall@10": 0})
