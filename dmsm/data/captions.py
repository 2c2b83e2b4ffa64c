"""Captions in the formats that people have. Training, captioning and evaluation all read here."""

import ast
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from dmsm.data import tables
from dmsm.data.folders import is_photo
from dmsm.data.sidecars import read_sidecars
from dmsm.data.splits import NAMES, split_of
from dmsm.data.tables import Columns, Row
from dmsm.errors import DmsmError, some

COLUMNS = {
    "image": (
        *("image", "filename", "filepath", "imagepath", "imagename", "imagefile"),
        *("imagefilename", "imgpath", "imgname", "path", "file", "photo", "picture", "img"),
        *("imageid", "imgid", "photoid", "id"),
    ),
    "caption": (
        *("caption", "captions", "text", "title", "sentence", "sentences", "comment"),
        *("description", "raw", "prediction", "references", "reference", "candidates", "candidate"),
    ),
    "split": ("split",),
    "log_probability": (
        *("logprobability", "logprobabilities", "logprob", "logprobs"),
        *("loglikelihood", "likelihood"),
    ),
}
# One table may hold several kinds of caption. These names come first when it is read for one.
PREFERRED = {
    "predictions": ("prediction",),
    "references": ("references", "reference"),
    "candidates": ("candidates", "candidate"),
}
REQUIRED = ("image", "caption")
MAX_CHARACTERS = 10_000

_FLICKR_LINE = re.compile(r"([^\t]+?)#\d+(?:\s+(.*))?")
_LIST_CELL = re.compile(r"""\[\s*(['"].*['"]\s*)?]""", re.DOTALL)
_PYTHON_STRING = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
_FLICKR8K_SPLITS = {"train": "train", "dev": "val", "test": "test"}
# What a folder is searched for, in turn.
_KNOWN_FILES = (
    r"(captions|metadata)\.(csv|tsv|jsonl?|txt)",
    r"(train|val|valid|validation|dev|test)/metadata\.(csv|jsonl)",
    r"([^/]+/)?dataset_\w+\.json",
    r"([^/]+/)?(flickr8k\.token\.txt|[^/]+\.token)",
    r"flickr30k[^/]*/results\.csv",
    r"(annotations/)?captions_\w+\.json",
)


@dataclass(frozen=True, slots=True)
class Caption:
    image: str  # as the file spells it
    text: str
    split: str | None = None
    log_probability: float | None = None
    draws: int = 1
    greedy: bool = False


@dataclass
class Captions:
    source: Path
    rows: list[Caption] = field(default_factory=list)
    aliases: dict[str, str] = field(default_factory=dict)  # such as COCO's numbers, to `image`

    @classmethod
    def of(cls, texts: Mapping[str, str | Sequence[str]], source: Path) -> "Captions":
        lists = {name: [text] if isinstance(text, str) else text for name, text in texts.items()}
        rows = [Caption(str(name), text.strip()) for name in lists for text in lists[name]]
        return cls(source, rows)

    def by_image(self) -> dict[str, list[Caption]]:
        grouped: dict[str, list[Caption]] = {}
        for row in self.rows:
            grouped.setdefault(row.image, []).append(row)
        return grouped


def read_captions(path: Path, role: str = "references") -> Captions:
    """Read a file or folder, for one of the roles in `PREFERRED`."""
    columns = {**COLUMNS, "caption": PREFERRED[role] + COLUMNS["caption"]}
    if not path.is_dir():
        captions = _file(path, columns)
    elif role == "predictions" and (sidecars := read_sidecars(path)):  # a table there is the truth
        captions = Captions.of(sidecars, path)
    else:
        captions = _folder(path, columns)
    if not captions.rows:
        raise DmsmError(f"{path} holds no captions.")
    if long := [row.image for row in captions.rows if len(row.text) > MAX_CHARACTERS]:
        raise DmsmError(f"{path}: a caption of {long[0]} is over {MAX_CHARACTERS:,} characters.")
    return captions


def _file(path: Path, columns: Columns) -> Captions:
    suffix = path.suffix.lower()
    if suffix == ".json":
        return _json(path, columns)
    if suffix not in (".csv", *tables.JSON_LINES):
        lines = tables.read_lines(path)
        if lines and _FLICKR_LINE.fullmatch(next(iter(lines.values()))):
            return _flickr(path, lines)
    return Captions(path, list(_rows(tables.read_rows(path, columns, REQUIRED))))


def _listed(row: Row, value: Any) -> list[Any]:
    """The captions of one cell, which may spell a list as JSON or pandas does."""
    if isinstance(value, str) and value[:1] == "[" and _LIST_CELL.fullmatch(value):
        try:
            value = json.loads(value)
        except ValueError:
            value = _python_list(row, value)
    return (value or [""]) if isinstance(value, list) else [value]


def _python_list(row: Row, text: str) -> Any:
    try:
        # NumPy prints no commas, and Python would join its sentences into one.
        if all(after.strip() == "," for after in _PYTHON_STRING.split(text)[1:-1]):
            return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        pass
    raise row.error('the list of captions cannot be read. Write it as ["one", "two"].')


def _candidate(row: Row, item: dict[str, Any]) -> tuple[Row, dict[str, Any]]:
    """One object in a list of captions, and how often and how a generator drew it."""
    keys = list(item)
    cells = {column: item[keys[at]] for column, at in tables.locate(keys, COLUMNS).items()}
    if "caption" not in cells:
        raise row.error(f"there is no 'caption' among the keys {some(keys)}.")
    draws, greedy = item.get("draws", 1), item.get("greedy", False)
    if not isinstance(draws, int) or not isinstance(greedy, bool):
        raise row.error("draws must be a whole number, and greedy true or false.")
    return Row(row.path, row.place, cells), {"draws": draws, "greedy": greedy}


def _rows(rows: Iterable[Row]) -> Iterator[Caption]:
    for row in rows:
        image, split = row.required("image"), split_of(row)
        items = _listed(row, row.cells["caption"])
        if isinstance(each := row.cells.get("log_probability"), list):
            if len(each) != len(items):
                raise row.error(f"{len(items)} captions have {len(each)} log probabilities.")
            items = [{"caption": c, "logprob": p} for c, p in zip(items, each, strict=True)]
        for item in items:
            inner = row
            extra: dict[str, Any] = {}
            if isinstance(item, dict):
                inner, extra = _candidate(row, item)
            elif item is not row.cells["caption"]:
                inner = Row(row.path, row.place, {"caption": item})
            odds = inner.number("log_probability") if inner.text("log_probability") else None
            yield Caption(image, inner.text("caption"), split, odds, **extra)


def _json(path: Path, columns: Columns) -> Captions:
    data = tables.parse_json(tables.read_text(path), path)

    def rows(records: Any, columns: Columns = columns) -> Iterator[Caption]:
        return _rows(tables.json_rows(path, records, columns, REQUIRED))

    if not isinstance(data, dict):  # COCO results, or any list of rows
        return Captions(path, list(rows(data)))
    if not isinstance(images := data.get("images"), list) and "annotations" not in data:
        if set(REQUIRED) <= set(tables.locate(data, COLUMNS)):
            raise DmsmError(f"{path} is laid out by column. Save it as a list of objects.")
        if all(v and type(v) is list and all(type(t) is str for t in v) for v in data.values()):
            return Captions.of(data, path)
        return Captions(path, list(rows(list(_keyed_records(data)))))
    about = {"name": ("filename",), "folder": ("filepath",), "id": ("id", "cocoid", "imgid")}
    names = [
        (row.text("id"), "/".join(filter(None, (row.text("folder"), row.text("name")))))
        for row in tables.json_rows(path, images or [], about, [])
    ]
    aliases = {number: name for number, name in names if number and name}
    if twice := [number for number, name in names if name and aliases.get(number, name) != name]:
        raise DmsmError(f"{path} gives one id to several images: {some(twice)}. Make them unique.")
    if "annotations" in data:  # COCO
        found = rows(data["annotations"], {**columns, "image": ("imageid", "image")})
        return Captions(
            path, [replace(c, image=aliases.get(c.image, c.image)) for c in found], aliases
        )
    karpathy = [
        {**image, "image": name} if name else image
        for image, (_, name) in zip(images or [], names, strict=True)
    ]
    return Captions(path, list(rows(karpathy)), aliases)


def _keyed_records(data: dict[str, Any]) -> Iterator[Any]:
    """A key is a photo's id, unless it wraps rows that name their own, as "data" or "test" may."""
    for key, value in data.items():
        first = value[0] if isinstance(value, list) and value else None
        names = [name for name in first if name != "id"] if isinstance(first, dict) else []
        if not is_photo(key) and "image" in tables.locate(names, COLUMNS):
            split = {"split": key} if key.lower() in NAMES else {}
            yield from (split | row if isinstance(row, dict) else row for row in value)
        else:
            yield {"image": key, "caption": value}


def _flickr(path: Path, lines: dict[int, str]) -> Captions:
    splits = {
        image: split
        for name, split in _FLICKR8K_SPLITS.items()
        if (listing := path.with_name(f"Flickr_8k.{name}Images.txt")).exists()
        for image in tables.read_lines(listing).values()
    }
    captions = Captions(path)
    for number, line in lines.items():
        if not (match := _FLICKR_LINE.fullmatch(line)):
            raise DmsmError(f"{path}, line {number + 1}: expected 'photo.jpg#0', then a caption.")
        split = splits.get(match[1], "train") if splits else None
        captions.rows.append(Caption(match[1], match[2] or "", split))
    return captions


def _folder(folder: Path, columns: Columns) -> Captions:
    near = [p for pattern in ("*", "*/*") for p in folder.glob(pattern) if p.name[0] != "."]
    names = {path.relative_to(folder).as_posix().lower(): path for path in sorted(near)}
    for pattern in _KNOWN_FILES:
        if found := [path for name, path in names.items() if re.fullmatch(pattern, name)]:
            return _joined(folder, found, columns)
    if sidecars := read_sidecars(folder):
        return Captions.of(sidecars, folder)
    if not (loose := tables.in_folder(folder)):
        raise DmsmError(
            f"{folder} has no captions. Add a captions.csv with the columns image and caption, "
            "or a .txt beside each photo."
        )
    return _joined(folder, loose, columns)


def _joined(folder: Path, files: list[Path], columns: Columns) -> Captions:
    """One file, or several that are each named for a split."""
    if len(files) == 1:
        return _file(files[0], columns)
    # COCO's editions deal the same photos into different splits.
    editions = set(re.findall(r"captions_[a-z]+(\d{4})", " ".join(file.name for file in files)))
    joined = Captions(folder)
    for file in files:
        words = re.findall("[a-z]+", file.relative_to(folder).as_posix().lower())
        split = next((NAMES[word] for word in words if word in NAMES), None)
        if not split or len(editions) > 1:
            raise DmsmError(f"{folder} has {some([f.name for f in files])}. Name the one to read.")
        part = _file(file, columns)
        prefix = f"{file.parent.name}/" if file.stem.lower() == "metadata" else ""
        joined.rows += [
            replace(c, image=prefix + c.image, split=c.split or split) for c in part.rows
        ]
        joined.aliases |= part.aliases
    return joined
