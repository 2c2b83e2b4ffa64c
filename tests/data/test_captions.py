import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dmsm import DmsmError
from dmsm.data.captions import read_captions, read_sentences
from dmsm.data.ids import IdMatcher
from dmsm.data.photos import read_photo_pairs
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
    ],
)
def test_a_doubtful_file_names_the_cause(tmp_path, name, text, cause):
    with pytest.raises(DmsmError, match=cause):
        read_captions(write(tmp_path, {name: text}))


def test_a_stray_quote_in_a_tsv_swallows_no_row(tmp_path):
    path = write(tmp_path, {"a.tsv": 'image\tcaption\na.jpg\t"open\nb.jpg\ta pipe of 5"\n'})
    assert [row.text for row in read_captions(path).rows] == ['"open', 'a pipe of 5"']


def test_rows_that_are_left_out_are_named(tmp_path, paint, capsys):
    paint(tmp_path / "a.jpg")
    read_photo_pairs(write(tmp_path, {"c.csv": "image,caption\na.jpg,x\na.jpg,\ngone.jpg,y\n"}))
    said = capsys.readouterr().err
    assert "gone.jpg" in said
    assert "1 empty captions" in said


@pytest.mark.parametrize(
    "files", [{"a.txt": "x\n\ny\nx\n"}, {"a.json": '["x", "y"]'}, {"a.csv": "caption\nx\ny\n"}]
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
