import numpy as np
import pytest
import pytrec_eval

from dmsm.metrics.retrieval import both_directions, rank, text_metrics


@pytest.mark.parametrize("value", [0.3, np.nan])
def test_identical_vectors_score_no_better_than_chance(value):
    scores = both_directions(np.full((60, 7), value), np.full((30, 7), value), np.arange(60) // 2)
    assert [direction["recall@10"] for direction in scores.values()] == [0, 0]
    assert scores["text_to_image"]["mrr"] == pytest.approx(1 / 30)


def test_any_of_a_photos_captions_counts():
    texts = np.array([[0, 1.0], [1, 0], [0.1, 0.9]])
    scores = both_directions(texts, np.eye(2), np.array([0, 0, 1]))
    assert scores["text_to_image"]["recall@1"] == pytest.approx(2 / 3)
    assert scores["image_to_text"]["recall@1"] == 0.5


@pytest.mark.parametrize("seed", range(5))
def test_graded_metrics_equal_trec_evals(seed):
    random = np.random.default_rng(seed)
    scores = random.random((20, 40))
    grades = random.integers(1, 4, scores.shape) * (random.random(scores.shape) < 0.15)
    grades[:, 0] = 1

    def named(matrix):
        return {
            str(q): {str(d): x.item() for d, x in enumerate(row)} for q, row in enumerate(matrix)
        }

    measures = {"ndcg_cut.1,3,10", "recip_rank", "recall.10"}
    theirs = pytrec_eval.RelevanceEvaluator(named(grades), measures).evaluate(named(scores))
    names = ("ndcg_cut_1", "ndcg_cut_3", "ndcg_cut_10", "recip_rank", "recall_10")
    ours = text_metrics(rank(scores.__getitem__, np.argwhere(grades), 40, grades[grades > 0]))
    assert list(ours.values()) == pytest.approx(
        [np.mean([q[n] for q in theirs.values()]) for n in names]
    )
