"""Captions in the formats that people have. Training, captioning and evaluation all read here."""

import ast
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from dmsm.data import tables
from dmsm.data.folders import is_photo, list_photos
from dmsm.data.splits import NAMES, split_of
from dmsm.data.tables import Row
from dmsm.errors import DmsmError, some
from dmsm.progress import say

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
    "candidates": ("candidates",),
    "split": ("split",),
    "log_probability": (
        *("logprobability", "logprobabilities", "logprob", "logprobs"),
        *("loglikelihood", "likelihood"),
    ),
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
    def of(cls, texts: Mapping[str, str | Sequence[str]]) -> "Captions":
        lists = {name: [text] if isinstance(text, str) else text for name, text in texts.items()}
        rows = [Caption(str(name), text.strip()) for name in lists for text in lists[name]]
        return cls(Path("the mapping"), rows)

    def by_image(self) -> dict[str, list[Caption]]:
        grouped: dict[str, list[Caption]] = {}
        for row in self.rows:
            grouped.setdefault(row.image, []).append(row)
        return grouped


def read_captions(path: Path, candidates: bool = False) -> Captions:
    """Read a file or folder. With `candidates`, a row's list of them replaces its caption."""
    captions = _folder(path) if path.is_dir() else _file(path, candidates)
    if not captions.rows:
        raise DmsmError(f"{path} holds no captions.")
    if long := [row.image for row in captions.rows if len(row.text) > MAX_CHARACTERS]:
        raise DmsmError(f"{path}: a caption of {long[0]} is over {MAX_CHARACTERS:,} characters.")
    return captions


def has_ids(path: Path) -> bool:
    """Whether a file says which photo each caption is of, or is a plain list."""
    if path.is_dir():
        return True
    if path.suffix.lower() == ".json":
        return not re.match(r'\s*\[\s*"', tables.read_text(path))
    if tables.has_columns(path, COLUMNS, REQUIRED):
        return True
    if path.suffix.lower() in tables.SUFFIXES and tables.has_columns(path, COLUMNS, ["caption"]):
        return False
    first = next(iter(tables.read_lines(path).values()), "")
    return bool(re.match(r"\S+#\d+\t", first)) or is_photo(re.split(r"[#,;|\s]", first)[0])


def read_sentences(path: Path) -> list[str]:
    """Distinct captions without their photos: one a line, or those of any captions file."""
    texts: Iterable[str]
    if has_ids(path):
        texts = (row.text for row in read_captions(path).rows)
    elif path.suffix.lower() == ".json":
        entries = enumerate(tables.parse_json(tables.read_text(path), path), 1)
        texts = (Row(path, f"entry {at}", {"caption": e}).text("caption") for at, e in entries)
    elif path.suffix.lower() in tables.SUFFIXES:
        texts = (row.text("caption") for row in tables.read_rows(path, COLUMNS, ["caption"]))
    else:
        texts = tables.read_lines(path).values()
    if not (sentences := list(dict.fromkeys(filter(None, texts)))):
        raise DmsmError(f"{path} holds no captions.")
    return sentences


def _file(path: Path, candidates: bool = False) -> Captions:
    suffix = path.suffix.lower()
    if suffix == ".json":
        return _json(path, candidates)
    if suffix not in (".csv", *tables.JSON_LINES):
        lines = tables.read_lines(path)
        if lines and _FLICKR_LINE.fullmatch(next(iter(lines.values()))):
            return _flickr(path, lines)
    return Captions(path, list(_rows(tables.read_rows(path, COLUMNS, REQUIRED), candidates)))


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


def _rows(rows: Iterable[Row], candidates: bool = False) -> Iterator[Caption]:
    for row in rows:
        value = (candidates and row.cells.get("candidates")) or row.cells["caption"]
        image, split, items = row.required("image"), split_of(row), _listed(row, value)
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


def _json(path: Path, candidates: bool) -> Captions:
    data = tables.parse_json(tables.read_text(path), path)

    def rows(records: Any, columns: tables.Columns = COLUMNS) -> Iterator[Caption]:
        return _rows(tables.json_rows(path, records, columns, REQUIRED), candidates)

    if not isinstance(data, dict):  # COCO results, or any list of rows
        return Captions(path, list(rows(data)))
    if not isinstance(images := data.get("images"), list) and "annotations" not in data:
        if set(REQUIRED) <= set(tables.locate(data, COLUMNS)):
            raise DmsmError(f"{path} is laid out by column. Save it as a list of objects.")
        if all(v and type(v) is list and all(type(t) is str for t in v) for v in data.values()):
            return replace(Captions.of(data), source=path)
        return Captions(path, list(rows(list(_keyed_records(data)))))
    columns = {"name": ("filename",), "folder": ("filepath",), "id": ("id", "cocoid", "imgid")}
    names = [
        (row.text("id"), "/".join(filter(None, (row.text("folder"), row.text("name")))))
        for row in tables.json_rows(path, images or [], columns, [])
    ]
    aliases = {number: name for number, name in names if number and name}
    if twice := [number for number, name in names if name and aliases.get(number, name) != name]:
        raise DmsmError(f"{path} gives one id to several images: {some(twice)}. Make them unique.")
    if "annotations" in data:  # COCO
        found = rows(data["annotations"], {**COLUMNS, "image": ("imageid", "image")})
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


def _folder(folder: Path) -> Captions:
    near = [p for pattern in ("*", "*/*") for p in folder.glob(pattern) if p.name[0] != "."]
    names = {path.relative_to(folder).as_posix().lower(): path for path in sorted(near)}
    for pattern in _KNOWN_FILES:
        if found := [path for name, path in names.items() if re.fullmatch(pattern, name)]:
            return _joined(folder, found)
    if sidecars := _sidecars(folder):
        return Captions(folder, sidecars)
    if not (loose := tables.in_folder(folder)):
        raise DmsmError(
            f"{folder} has no captions. Add a captions.csv with the columns image and caption, "
            "or a .txt beside each photo."
        )
    return _joined(folder, loose)


def _joined(folder: Path, files: list[Path]) -> Captions:
    """One file, or several that are each named for a split."""
    if len(files) == 1:
        return _file(files[0])
    # COCO's editions deal the same photos into different splits.
    editions = set(re.findall(r"captions_[a-z]+(\d{4})", " ".join(file.name for file in files)))
    joined = Captions(folder)
    for file in files:
        words = re.findall("[a-z]+", file.relative_to(folder).as_posix().lower())
        split = next((NAMES[word] for word in words if word in NAMES), None)
        if not split or len(editions) > 1:
            raise DmsmError(f"{folder} has {some([f.name for f in files])}. Name the one to read.")
        part = _file(file)
        prefix = f"{file.parent.name}/" if file.stem.lower() == "metadata" else ""
        joined.rows += [
            replace(c, image=prefix + c.image, split=c.split or split) for c in part.rows
        ]
        joined.aliases |= part.aliases
    return joined


def sidecar_of(photo: Path) -> Path:
    return photo.with_suffix(".txt")


def _sidecars(folder: Path) -> list[Caption]:
    """One caption a line, in `photo.txt` beside `photo.jpg`. The photos may be elsewhere."""
    texts = {
        p.relative_to(folder).as_posix()[:-4]: p for p in sorted(folder.rglob("*.[tT][xX][tT]"))
    }
    texts = {stem: path for stem, path in texts.items() if not path.name.startswith("._")}
    if photos := list_photos(folder):
        stems = {name: name if name in texts else name.rsplit(".", 1)[0] for name in photos}
        if (bare := [name for name in photos if stems[name] not in texts]) and bare != photos:
            say(f"{len(bare):,} photos have no .txt beside them and are left out: {some(bare)}.")
        if (stray := sorted(texts.keys() - stems.values())) and bare != photos:
            say(f"{len(stray):,} .txt files have no photo and are left out: {some(stray)}.")
        texts = {name: texts[stem] for name, stem in stems.items() if stem in texts}
    return [
        Caption(name, line)
        for name, path in texts.items()
        for line in tables.read_lines(path).values() or [""]
    ]
