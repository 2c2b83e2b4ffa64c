import json

import numpy as np
import pytest

import dmsm
from dmsm.captioning import reranker
from dmsm.captioning.candidates import read_candidates
from dmsm.captioning.generator import REQUEST, Generator
from dmsm.captioning.splicing import splices
from dmsm.data.generated import generated_set
from dmsm.data.samples import sample_paths
from dmsm.runtime.checkpoints import SMOLVLM, find_checkpoint
from dmsm.runtime.tokens import Prompt

CAT, COFFEE = sample_paths()[1:3]


def test_the_generator_writes_whole_sentences_and_one_is_its_first_choice():
    ranked = dmsm.Captioner(samples=6)(CAT, ["A red bus on a road."])
    assert "cat" in ranked[0].caption
    assert ranked[-1].caption == "A red bus on a road."
    assert all(c.caption[0].isupper() and c.caption.rstrip('"').endswith(".") for c in ranked)
    assert all(c.score == pytest.approx(sum(c.why.values())) for c in ranked)
    [greedy] = dmsm.Captioner(rerank=False)(CAT)
    assert [c.caption for c in ranked if c.greedy] == [greedy.caption]


def test_the_prompt_is_the_one_that_transformers_builds():
    from PIL import Image
    from transformers import AutoProcessor

    theirs = AutoProcessor.from_pretrained(SMOLVLM, do_image_splitting=False)
    content = [{"type": "image"}, {"type": "text", "text": REQUEST}]
    text = theirs.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True
    )
    ids = theirs(text=text, images=[Image.open(CAT)])["input_ids"][0]
    ours = Prompt(find_checkpoint(SMOLVLM, "idefics3"))
    assert list(ids) == ours.before_photo + ours.encode("<image>") * 64 + ours.after_photo(REQUEST)


def test_a_bank_lends_only_what_fits(tmp_path):
    (bank := tmp_path / "bank.txt").write_text("a tabby cat with green eyes\na close-up of a cat\n")
    captioner = dmsm.Captioner(bank=bank, generator=None)
    assert "bank" in {c.source for c in captioner(CAT, ["An animal."])}
    assert [c.caption for c in captioner(COFFEE, ["A cup of coffee."])] == ["A cup of coffee."]


def test_a_run_uses_its_own_captions_only_on_photos_of_its_kind(photo_run):
    captioner = dmsm.Captioner(photo_run, generator=None)
    sources = [c.source for c in captioner(generated_set("photos") / "000.png", ["A drawing."])]
    assert 0 < sources.count("bank") <= 30
    assert "user" in sources
    assert [c.caption for c in captioner(CAT, ["A cat."])] == ["A cat."]


def test_consensus_favours_what_the_others_say():
    texts = ["a dog runs on grass", "a dog sits on grass", "a dog on grass", "a teapot"]
    table = reranker.features(
        [dmsm.Candidate(t, similarity=0.1) for t in texts], reranker.plain_rarity
    )
    assert table[:, reranker.FEATURES.index("consensus")].argmin() == 3


def test_fitting_recovers_the_weights_behind_the_rewards():
    tables = np.random.default_rng(0).standard_normal((50, 8, len(reranker.FEATURES)))
    tables -= tables.mean(1, keepdims=True)
    truth = np.array([3, 1, -2, -1, 2, 0, 1, -1.0])
    fitted = np.array(list(reranker.fit_weights(tables, tables @ truth + 20).values()))
    assert np.corrcoef(fitted, truth)[0, 1] > 0.95


def test_refitted_weights_follow_the_users_taste(cli, tmp_path, paint, tiny):
    long = [f"this is a long and winding caption about item{at}" for at in range(24)]
    for at in range(24):
        paint(tmp_path / f"{at}.png")
    (data := tmp_path / "truth.json").write_text(json.dumps(dict(enumerate(long))))
    (lists := tmp_path / "lists.json").write_text(
        json.dumps({at: ["short", "short one", t] for at, t in enumerate(long)})
    )
    options = "--model", tiny, "--candidates", lists
    cli("refit", data, "-o", tmp_path / "w.json", *options)
    scores = cli(
        "caption",
        tmp_path,
        "--weights",
        tmp_path / "w.json",
        *options,
        "--references",
        data,
        "--json",
    )
    assert scores["rouge_l"] == 1


def test_a_splice_joins_two_captions_at_a_word_that_they_share_or_cuts_one_short():
    own = dmsm.Candidate("A bus parked on the street at night.", "generator", similarity=0.1)
    lent = dmsm.Candidate("a large red bus in rain", "bank", similarity=0.1)
    users = dmsm.Candidate("A green bus that nobody may cut in two.", similarity=0.1)
    assert set(splices([own, lent, users], reranker.plain_rarity)) == {
        "A large red bus parked on the street at night.",
        "A bus parked on the street.",
    }


def test_the_generator_vouches_for_its_own_sentence_and_not_for_a_broken_one():
    reading = (generator := Generator()).read(CAT)
    sample = max(generator.write(reading, 6)[1:], key=lambda c: c.log_probability)
    broken = ["A cat with a green and.", "A red bus on a road."]
    assert generator.vouch(reading, [*broken, sample.caption]) == {
        sample.caption: pytest.approx(sample.log_probability, abs=0.5)
    }
    assert generator.vouch(reading, []) == {}


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.csv", "asset;caption\nb.png;A cat."), ("a.jsonl", '{"asset": "b", "caption": "A cat."}')],
)
def test_candidates_under_an_unknown_id_column_are_not_offered_to_every_photo(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(dmsm.DmsmError, match="no column called image"):
        read_candidates(tmp_path / name, ["a.jpg", "b.png"])
