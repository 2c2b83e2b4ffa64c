import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from towers.hashing import MAX_WORDS, Hasher, split_words, trigrams

HASHER = Hasher.fit(["the cat sat", "the hat"], 100, whole_words=True)


def spelled(words):
    """Each text as its words' features."""
    features = np.split(words.features, words.word_starts[1:-1])
    texts = np.split(words.tokens, words.text_starts[1:-1])
    return [[features[word].tolist() for word in text] for text in texts]


def test_a_word_is_its_marked_trigrams():
    assert trigrams("cat") == ["#ca", "cat", "at#"]
    assert trigrams("a") == ["#a#"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Café, CAFE\u0301!", ["cafe", "cafe"]),
        ("红色花 ok", ["红", "红色", "色", "色花", "花", "ok"]),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("ＡＢＣ１", ["abc1"]),
    ],
)
def test_words_are_found_in_any_script(text, words):
    assert split_words(text) == words


def test_only_the_first_words_of_a_long_text_are_read():
    assert len(HASHER(["word " * 5000]).tokens) == MAX_WORDS


def test_an_unseen_word_shares_features_with_its_kin():
    assert set(HASHER.features("cats")) & set(HASHER.features("cat"))
    assert HASHER.features("zebra") != HASHER.features("okapi")


def test_hashing_is_the_same_in_another_process_and_needs_no_torch():
    code = (
        "import sys; from towers.hashing import Hasher;"
        "print(Hasher([]).features('zebra'), 'torch' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.strip() == f"{Hasher([]).features('zebra')} False"


@given(st.lists(st.text(max_size=40), min_size=1, max_size=8), st.data())
def test_selecting_texts_equals_hashing_them_alone(texts, data):
    rows = data.draw(st.lists(st.integers(0, len(texts) - 1), min_size=1, max_size=8))
    assert spelled(HASHER(texts)[np.array(rows)]) == spelled(HASHER([texts[at] for at in rows]))


def test_dropping_words_never_empties_a_text():
    words = HASHER(["the cat", "sat"])
    assert spelled(words.keeping(np.zeros(3, bool))) == spelled(HASHER(["the", "sat"]))
