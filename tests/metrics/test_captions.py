import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

import dmsm
from dmsm.data.sentences import read_sentences
from dmsm.metrics.captions import paired_bootstrap, score_captions
from dmsm.metrics.tokens import tokenize

needs_java = pytest.mark.skipif(not shutil.which("java"), reason="Java is not installed")
sentences = st.lists(st.sampled_from(["the", "cat", "sat", "on"]), min_size=1, max_size=9).map(
    " ".join
)


@given(
    st.lists(
        st.tuples(sentences, st.lists(sentences, min_size=1, max_size=3)), min_size=2, max_size=5
    )
)
def test_scores_equal_pycocoevalcaps(rows):
    candidates, references = zip(*rows, strict=True)
    theirs = dict(enumerate(references)), {at: [text] for at, text in enumerate(candidates)}
    scores = score_captions(candidates, references)
    bleu, each_bleu = Bleu().compute_score(*theirs, verbose=0)
    each, total = scores.per_image(), scores.total()
    assert [total[f"bleu_{n}"] for n in (1, 2, 3, 4)] == pytest.approx(bleu, abs=1e-7)
    assert each["bleu_4"] == pytest.approx(each_bleu[3], abs=1e-7)
    assert each["rouge_l"] == pytest.approx(Rouge().compute_score(*theirs)[1])
    assert each["cider"] == pytest.approx(Cider().compute_score(*theirs)[1])


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("A man's dog isn't here.", "a man 's dog is n't here"),
        ('"Stop," (he said)... it cannot!', "stop -lrb- he said -rrb- it can not"),
        (
            "Mr. Lee's 2.5-inch black-and-white T.V. at 5:30",
            "mr. lee 's 2.5-inch black-and-white t.v. at 5:30",
        ),
    ],
)
def test_tokens_follow_the_treebank(text, tokens):
    assert tokenize(text) == tokens.split()


@given(st.text())
def test_any_text_tokenises(text):
    assert all(token and not token.isspace() for token in tokenize(text))


def test_empty_captions_score_zero():
    for references in ([["a cat"], ["a dog"]], [["..."], ["?"]]):
        assert max(score_captions(["", "."], references).total().values()) < 1e-9


def test_cider_on_one_image_is_undefined():
    assert score_captions(["a cat"], [["a cat"]]).total()["cider"] is None


def test_the_bootstrap_tells_a_real_gap_from_none():
    references = [[f"photo of thing{at}"] for at in range(40)]
    good, bad = (
        score_captions([texts[0][:end] for texts in references], references) for end in (99, 8)
    )
    assert paired_bootstrap(good, bad, 40)["cider"]["low"] > 0
    assert paired_bootstrap(good, good, 40)["cider"] == {"difference": 0, "low": 0, "high": 0}


def test_real_systems_get_their_published_scores(real_data):
    folder = real_data / "caption-metrics"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        found = dmsm.evaluate_captions(
            folder / "systems" / name, folder / "references.json"
        ).summary()
        assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-4)


@needs_java
def test_real_captions_tokenise_as_pycocoevalcaps(real_data):
    for name in ("coco-captions.txt", "pascal/captions.csv", "flowers/captions.csv"):
        texts = read_sentences(real_data / name)
        theirs = PTBTokenizer().tokenize({at: [{"caption": text}] for at, text in enumerate(texts)})
        assert (
            np.mean([tokenize(text) == theirs[at][0].split() for at, text in enumerate(texts)])
            > 0.999
        )


@needs_java
def test_meteor_comes_from_the_official_program():
    found = dmsm.evaluate_captions(
        {"1": "a cat ||| sits", "2": ""}, {"1": "a cat ||| sits", "2": "a dog"}, meteor=True
    )
    assert found.scores.per_image()["meteor"].tolist() == [1, 0]
    assert 0 < found.summary()["meteor"] < 1
