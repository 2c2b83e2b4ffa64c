import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dmsm import DmsmError
from dmsm.data.captions import read_captions
from dmsm.data.ids import IdMatcher
from dmsm.data.photos import read_photo_pairs
from dmsm.data.sentences import has_ids, read_sentences
from dmsm.data.splits import complete
from dmsm.data.tables import csv_text, original_text, spreadsheet_text

PAIRS = [("a.jpg", "A cat, asleep"), ("a.jpg", 'The "boss"'), ("b.jpg", "Un café")]
CSV = 'image,caption\nimg/a.jpg,"A cat, asleep"\nimg/a.jpg,"The ""boss"""\nimg/b.jpg,Un café\n'
TOKENS = "".join(f"{name}#{at}\t{text}\n" for at, (name, text) in enumerate(PAIRS))
IMAGES = [{"id": 7, "file_name": "a.jpg"}, {"id": 8, "file_name": "b.jpg"}]
COCO = {
    "images": IMAGES,
    "annotations": [{"id": 1, "image_id": 7 + (n == "b.jpg"), "caption": t} for n, t in PAIRS],
}
BY_NAME = {name: [t for n, t in PAIRS if n == name] for name in ("a.jpg", "b.jpg")}
KARPATHY = [
    {
        "filepath": "img",
        "filename": name,
        "split": "restval",
        "sentences": [{"raw": t, "tokens": []} for t in texts],
    }
    for name, texts in BY_NAME.items()
]


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


LAYOUTS = {
    "csv": {"captions.csv": CSV},
    "windows": {"captions.csv": "\ufeff" + CSV.replace("\n", "\r\n").replace("/", "\\")},
    "spreadsheet": {
        "My photos.CSV": "Holiday 2024;\n;\n Caption ;IMAGE\nA cat, asleep;img/a.jpg\n;\n"
        '"The ""boss""";img/a.jpg\n\nUn café;img/b.jpg\n'
    },
    "open_clip": {"train.csv": "filepath\ttitle\n" + "".join(f"img/{n}\t{t}\n" for n, t in PAIRS)},
    "jsonl": {"pairs.jsonl": jsonl({"image": n, "captions": t} for n, t in BY_NAME.items())},
    "hugging_face": {
        "metadata.jsonl": jsonl({"file_name": f"img/{n}", "text": t} for n, t in PAIRS)
    },
    "coco": {"annotations/captions_train2017.json": json.dumps(COCO)},
    "karpathy": {"dataset_coco.json": json.dumps({"images": KARPATHY})},
    "mapping": {"captions.json": json.dumps({name[0]: texts for name, texts in BY_NAME.items()})},
    "pandas_lists": {"a.csv": csv_text(["image", "captions"], BY_NAME.items())},
    "json_lists": {
        "a.csv": csv_text(["image", "raw"], [(n, json.dumps(t)) for n, t in BY_NAME.items()])
    },
    "wrapped": {"a.json": json.dumps({"data": [{"image": n, "caption": t} for n, t in PAIRS]})},
    "images": {"a.json": json.dumps({"images": [{"image": n, "caption": t} for n, t in PAIRS]})},
    "flickr8k": {"Flickr8k_text/Flickr8k.token.txt": TOKENS},
    "flickr30k": {"results_20130124.token": TOKENS},
    "flickr30k_table": {
        "results.csv": "image_name| comment_number| comment\n"
        + "".join(f"{n}| 0| {t}\n" for n, t in PAIRS)
    },
    "sidecars": {f"img/{name[0]}.txt": "\n".join(texts) for name, texts in BY_NAME.items()},
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder / name


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_pairs(tmp_path, paint, layout):
    for name in BY_NAME:
        paint(tmp_path / "img" / name)
    file = write(tmp_path, LAYOUTS[layout])
    for path in (tmp_path, file.parent if layout == "sidecars" else file):
        pairs = read_photo_pairs(path)
        assert [
            (pairs.photos[at].name, t) for at, t in zip(pairs.owner, pairs.captions, strict=True)
        ] == PAIRS


def test_splits_come_from_flickr_lists_and_from_folder_names(tmp_path):
    lists = {"Flickr_8k.testImages.txt": "b.jpg\n", "Flickr8k.token.txt": TOKENS}
    assert [c.split for c in read_captions(write(tmp_path, lists)).rows] == [
        "train",
        "train",
        "test",
    ]
    row = jsonl([{"file_name": "a.jpg", "text": "x"}])
    write(tmp_path, {"train/metadata.jsonl": row, "validation/metadata.jsonl": row})
    found = [(c.image, c.split) for c in read_captions(tmp_path).rows]
    assert found == [("train/a.jpg", "train"), ("validation/a.jpg", "val")]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "image,caption\na.jpg,a cat, asleep\n", "line 2: 3 cells"),
        ("a.csv", 'image,caption\na.jpg,"open\nb.jpg,next\n', "line 2: a quote"),
        ("a.csv", "image,caption,split\na.jpg,x,tset\n", "Did you mean 'test'"),
        ("a.csv", "image,caption\n,x\n", "line 2: the image is empty"),
        ("a.csv", "a.jpg,a cat\n", "no header row"),
        ("a.csv", "image,caption,Caption\na.jpg,x,y\n", "two caption columns"),
        ("a.json", '{"1": "x", "1": "y"}', "twice"),
        ("a.jsonl", '{"image": "a", "caption": "x"}\n{"image"\n', "line 2"),
        ("a.jsonl", "", "no captions"),
        ("a.csv", "image,caption\na.jpg,['one' 'two']\n", "line 2: the list"),
        ("a.json", '{"image": ["a.jpg"], "caption": ["x"]}', "by column"),
        ("a.json", '{"a.jpg": [{"caption": "x", "draws": "2"}]}', "whole number"),
        ("a.jsonl", '{"id": 1, "captions": ["x"], "log_probs": []}', "1 captions have 0"),
        ("a.json", json.dumps(COCO).replace('"id": 8', '"id": 7'), "one id to several"),
    ],
)
def test_a_doubtful_file_names_the_cause(tmp_path, name, text, cause):
    with pytest.raises(DmsmError, match=cause):
        read_captions(write(tmp_path, {name: text}))


def test_a_stray_quote_in_a_tsv_swallows_no_row(tmp_path):
    path = write(tmp_path, {"a.tsv": 'image\tcaption\na.jpg\t"open\nb.jpg\ta pipe of 5"\n'})
    assert [row.text for row in read_captions(path).rows] == ['"open', 'a pipe of 5"']


def test_a_short_row_leaves_the_quotes_of_others_alone(tmp_path, paint):
    paint(tmp_path / "flickr30k_images" / "a.jpg")
    text = 'image_name| comment_number| comment\na.jpg| 0| " Hi " he says\na.jpg| 1  A dog\n'
    write(tmp_path, {"flickr30k_images/results.csv": text})
    assert [row.text for row in read_captions(tmp_path).rows] == ['" Hi " he says', ""]


def test_gaps_in_json_are_empty_captions(tmp_path):
    rows = [{"image_id": 1.0, "caption": float("nan")}, {"image_id": 2, "caption": []}]
    for data in (rows, {"1": [], "2": []}):
        found = read_captions(write(tmp_path, {"a.json": json.dumps(data)})).rows
        assert [(row.image, row.text) for row in found] == [("1", ""), ("2", "")]


def test_an_n_best_list_keeps_its_log_probabilities(tmp_path):
    text = jsonl([{"image": "a.jpg", "candidates": ["x", "y"], "log_probs": [-1, -2.5]}])
    rows = read_captions(write(tmp_path, {"a.jsonl": text}), "candidates").rows
    assert [(row.text, row.log_probability) for row in rows] == [("x", -1), ("y", -2.5)]


def test_two_editions_of_coco_are_not_mixed(tmp_path):
    names = ("annotations/captions_train2017.json", "annotations/captions_val2014.json")
    write(tmp_path, dict.fromkeys(names, json.dumps(COCO)))
    with pytest.raises(DmsmError, match="Name the one"):
        read_captions(tmp_path)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.txt", "Caption;File name\nx;a.jpg\n", True),
        ("a.txt", "a.jpg\tA cat\n", True),
        ("a.txt", "images, framed, on a wall\n", False),
        ("a.csv", "picture,caption\na.jpg,x\n", True),
        ("a.csv", "caption\nphoto\n", False),
        ("a.jsonl", '{"caption": "x"}\n', False),
    ],
)
def test_a_table_is_told_from_a_plain_list(tmp_path, name, text, expected):
    assert has_ids(write(tmp_path, {name: text})) is expected


@pytest.mark.parametrize(
    ("files", "remark"),
    [
        ({"c.csv": "b.jpg,lost\nimage,caption\na.jpg,x\n"}, "b.jpg,lost"),
        ({"c.csv": "image,caption,caption 2\na.jpg,x,y\n"}, "caption2 are not read"),
        ({"c.csv": "image,caption,split\na.jpg,x,train\na.jpg,y,test\n"}, "several splits"),
        ({"a.txt": "x", "gone.txt": "y"}, "no photo and are left out: gone"),
    ],
)
def test_what_is_unread_or_leaks_is_named(tmp_path, paint, capsys, files, remark):
    paint(tmp_path / "a.jpg")
    write(tmp_path, files)
    read_photo_pairs(tmp_path)
    assert remark in " ".join(capsys.readouterr().err.split())


def test_rows_that_are_left_out_are_named(tmp_path, paint, capsys):
    paint(tmp_path / "a.jpg")
    read_photo_pairs(write(tmp_path, {"c.csv": "image,caption\na.jpg,x\na.jpg,\ngone.jpg,y\n"}))
    said = capsys.readouterr().err
    assert "gone.jpg" in said
    assert "1 empty captions" in said


@pytest.mark.parametrize(
    "files",
    [{"a.txt": "x\n\ny\nx\n"}, {"a.json": '["x", null, "y"]'}, {"a.csv": "caption\nx\ny\n"}],
)
def test_a_plain_list_needs_no_ids(tmp_path, files):
    assert read_sentences(write(tmp_path, files)) == ["x", "y"]


@given(st.text("'=+-@\t a1"))
def test_a_cell_is_never_a_formula_and_reads_back(text):
    cell = spreadsheet_text(text)
    assert not cell.lstrip().startswith(("=", "+", "-", "@"))
    assert original_text(cell) == text
    assert csv_text(["score"], [[-0.5]]).split() == ["score", "-0.5"]


@pytest.mark.parametrize(
    "spelling", ["42", "000042.JPG", "val\\COCO_val2014_000000000042.jpg", "42.0"]
)
def test_ids_match_in_any_spelling(spelling):
    assert IdMatcher(["COCO_val2014_000000000042.jpg", "420"]).find(spelling).startswith("COCO")


def test_ids_of_different_files_never_match():
    matcher = IdMatcher(["cats/1.jpg", "dogs/1.jpg"])
    assert matcher.find("birds/1.jpg") is None
    assert matcher.find("/home/dogs/1.jpg") == "dogs/1.jpg"
    with pytest.raises(DmsmError, match="could mean"):
        matcher.find("1")


def test_a_split_keeps_groups_whole_whatever_their_order():
    groups = [f"photo{at // 3}" for at in range(300)]
    splits = complete([None] * 300, groups)
    assert len(set(zip(groups, splits, strict=True))) == 100
    assert [(splits == name).sum() for name in ("train", "val", "test")] == [240, 30, 30]
    assert (complete([None] * 300, groups[::-1])[::-1] == splits).all()
