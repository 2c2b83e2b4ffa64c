"""Captions without their photos: a bank, or candidates for one photo."""

import re
from collections.abc import Iterable
from pathlib import Path

from dmsm.data import tables
from dmsm.data.captions import COLUMNS, REQUIRED, read_captions
from dmsm.data.folders import is_photo
from dmsm.data.tables import Row
from dmsm.errors import DmsmError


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
