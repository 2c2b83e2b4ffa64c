import csv
import json

import pytest

NASTY = '=HYPERLINK("x") <script>alert(1)</script>'


@pytest.fixture
def files(tmp_path):
    images = [{"id": at, "file_name": name} for at, name in enumerate(["a.jpg", "b.png", "c.jpg"])]
    notes = [
        {"image_id": at, "caption": text} for at, text in enumerate(["a cat", "a dog", "a cow"])
    ]
    (tmp_path / "refs.json").write_text(json.dumps({"images": images, "annotations": notes}))
    (tmp_path / "ours.json").write_text(json.dumps({"0": "A cat.", "b": NASTY, "z": "stray"}))
    return tmp_path / "ours.json", "--references", tmp_path / "refs.json"


def test_missing_and_extra_ids_are_named(cli, files):
    found = cli("eval", "captions", *files, "--json")
    assert (found["count"], found["missing"], found["extra"]) == (2, ["c.jpg"], ["z"])
    assert found["rouge_l"] == 0.5


def test_captions_stay_text_in_the_csv_and_the_report(cli, files, photos, tiny, tmp_path):
    table, page = tmp_path / "each.csv", tmp_path / "report.html"
    outputs = "--per-image", table, "--report", page
    found = cli("eval", "captions", *files, "--images", photos, "--model", tiny, *outputs, "--json")
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert set(rows[0]) == {"id", "caption", *found} - {"count", "missing", "extra"}
    assert {"similarity", "ref_similarity"} <= set(found)
    assert rows[1]["caption"] == "'" + NASTY
    assert "<script" not in page.read_text()
    assert page.read_text().count("<img") == 2


def test_similarity_needs_no_references(cli, files, photos, tiny, tmp_path):
    (tmp_path / "ours.json").write_text('{"a": "", "trip/c.jpg": ""}')
    found = cli("eval", "captions", files[0], "--images", photos, "--model", tiny, "--json")
    assert found == {"count": 2, "similarity": 0}


def test_two_systems_are_compared_on_the_ids_they_share(cli, files, tmp_path):
    (other := tmp_path / "other.csv").write_text("image,caption\na.jpg,no\nb.png,no\nc.jpg,a cow\n")
    gap = cli("eval", "captions", *files, "--against", other, "--json")["comparison"]["rouge_l"]
    assert gap["low"] <= gap["difference"] == 0.5 <= gap["high"]


def test_an_input_is_never_overwritten(cli, files, tmp_path):
    (ours := tmp_path / "ours.csv").write_text("image,caption\na,x\n")
    assert "inputs" in cli("eval", "captions", ours, *files[1:], "--per-image", ours, fails=True)


def test_one_table_can_hold_both_sides(cli, tmp_path):
    (both := tmp_path / "both.csv").write_text(
        "id,prediction,reference\n1,a cat,a cat\n2,no,a dog\n"
    )
    assert cli("eval", "captions", both, "--references", both, "--json")["rouge_l"] == 0.5
