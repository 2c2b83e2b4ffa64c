import json

import pytest

import dmsm
from dmsm.data.captions import read_captions


@pytest.fixture
def caption(cli, photos, tiny, tmp_path):
    (mine := tmp_path / "mine.txt").write_text("=a cat, asleep\n=a cat\n")
    return lambda *more, **options: cli(
        "caption", photos, "--model", tiny, "--candidates", mine, *more, **options
    )


def test_every_format_reads_back_the_same(caption, photos, tmp_path):
    expected = {row["image"]: row["caption"] for row in caption("--json")}
    assert len(expected) == 4
    caption("--sidecars")
    for name in ("a.jsonl", "a.json", "a.csv"):
        caption("-o", tmp_path / name)
    for name in ("a.jsonl", "a.json", "a.csv", "photos"):
        assert {row.image: row.text for row in read_captions(tmp_path / name).rows} == expected
    first = json.loads((tmp_path / "a.jsonl").read_text().splitlines()[0])
    assert first["score"] == first["candidates"][0]["score"] >= first["candidates"][1]["score"]
    assert ",=" not in (tmp_path / "a.csv").read_text()


def test_the_users_text_is_never_overwritten_unasked(caption, photos, tmp_path, paint):
    (photos / "a.txt").write_text("mine")
    caption("--sidecars", "-o", output := tmp_path / "out.csv")
    assert (photos / "a.txt").read_text() == "mine"
    paint(photos / "new.jpg")
    caption("-o", output)  # its own output, untouched, is brought up to date
    output.write_text(edited := output.read_text().replace("cat", "kitten"))
    assert "--overwrite" in caption("-o", output, fails=True)
    assert output.read_text() == edited
    assert "new.jpg" in edited
    caption("--sidecars", "-o", output, "--overwrite")
    assert "cat" in (photos / "a.txt").read_text()


def test_a_stopped_run_resumes(caption, tmp_path, monkeypatch):
    seen, call = [], dmsm.Captioner.__call__

    def counting(self, image, extra):
        if image.endswith("d.jpg") and "stopped" not in seen:
            seen.append("stopped")
            raise OSError(28, "No space left on device")
        seen.append(image)
        return call(self, image, extra)

    monkeypatch.setattr(dmsm.Captioner, "__call__", counting)
    assert "No space" in caption("-o", tmp_path / "out.jsonl", fails=True)
    caption("-o", tmp_path / "out.jsonl")
    assert len(seen) == 5
    assert len((tmp_path / "out.jsonl").read_text().splitlines()) == 4


def test_rank_orders_by_cosine(cli, photos, tiny):
    model, texts = dmsm.load(tiny), ["a cat", "a rocket, 火箭 [1]"]
    cosines = model.encode_text(texts) @ model.encode_image(photos / "a.jpg")[0]
    ranked = cli("rank", photos / "a.jpg", *texts, "--model", tiny, "--json")
    assert ranked == [
        {"caption": texts[at], "score": pytest.approx(cosines[at])} for at in (-cosines).argsort()
    ]


def test_photos_with_one_stem_get_a_sidecar_each(caption, photos, paint):
    paint(photos / "a.png")
    first = caption("--sidecars", "--json")
    assert len(read_captions(photos).rows) == 5
    assert [row["caption"] for row in caption("--sidecars", "--json")] == [
        row["caption"] for row in first
    ]


def test_a_mistyped_photo_is_called_missing(photos):
    with pytest.raises(dmsm.DmsmError, match=r"nothing\.jpg does not exist"):
        dmsm.caption(photos / "nothing.jpg")
