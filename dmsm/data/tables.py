"""Rows from CSV, TSV, JSON and JSONL files, as people really save them."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from dmsm.errors import DmsmError, some
from dmsm.files import write_text
from dmsm.progress import say

Columns = Mapping[str, Sequence[str]]
"""For each column that a reader wants, the names it goes by, best first."""

MAX_FILE_BYTES = 2**31
HEADER_LINES = 30  # the header is among the first this many lines
JSON_LINES = (".jsonl", ".ndjson")
SUFFIXES = (".csv", ".tsv", ".json", *JSON_LINES)
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")

_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")

csv.field_size_limit(2**30)


@dataclass(frozen=True, slots=True)
class Row:
    path: Path
    place: str  # such as "line 7"
    cells: dict[str, Any]

    def error(self, problem: str) -> DmsmError:
        return DmsmError(f"{self.path}, {self.place}: {problem}")

    def text(self, column: str) -> str:
        value = self.cells.get(column)
        if isinstance(value, str):
            return value.strip()
        if isinstance(value, dict | list):
            raise self.error(f"the {column} must be text or a number.")
        # pandas writes a gap as NaN, and the whole numbers of its column as 12.0.
        return "" if value is None or value != value else str(value).removesuffix(".0")

    def required(self, column: str) -> str:
        if not (value := self.text(column)):
            raise self.error(f"the {column} is empty. Fill it in or delete the row.")
        return value

    def number(self, column: str) -> float:
        if not NUMBER.fullmatch(value := self.required(column)):
            raise self.error(f"the {column} is {value!r}; write a plain number such as 1234.5.")
        return float(value)


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise DmsmError(f"{path} is over the limit of 2 GiB. Split it into smaller files.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise DmsmError(f'{path} is not UTF-8 text. Save it as UTF-8 ("CSV UTF-8").') from None


def read_lines(path: Path) -> dict[int, str]:
    """The lines that are not blank, by their number from 0."""
    lines = enumerate(read_text(path).split("\n"))
    return {number: line.strip() for number, line in lines if line.strip()}


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(value := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} is there twice")
    return value


def parse_json(text: str, source: object) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_unique)
    except (ValueError, RecursionError) as error:
        raise DmsmError(f"{source} is not valid JSON: {error}.") from None


def read_rows(path: Path, columns: Columns, required: Sequence[str]) -> Iterator[Row]:
    """Every row that is not blank. One that cannot be understood is an error, never dropped."""
    suffix = path.suffix.lower()
    if suffix in JSON_LINES:
        places = ((f"line {at + 1}", line) for at, line in read_lines(path).items())
        records = ((place, parse_json(line, f"{path}, {place},")) for place, line in places)
        return _objects(path, records, columns, required)
    if suffix == ".json":
        return json_rows(path, parse_json(read_text(path), path), columns, required)
    return _delimited(path, columns, required)


def json_rows(path: Path, records: Any, columns: Columns, required: Sequence[str]) -> Iterator[Row]:
    if not isinstance(records, list):
        raise DmsmError(f"{path} must hold a list of objects with {' and '.join(required)}.")
    places = ((f"entry {at}", record) for at, record in enumerate(records, 1))
    return _objects(path, places, columns, required)


def _head(path: Path) -> list[str]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return list(islice(filter(str.strip, file), HEADER_LINES))


def column_names(path: Path) -> set[str]:
    """Every cell or key near the top of a file that could be a column's name."""
    head = "".join(_head(path))
    if path.suffix.lower() in (".json", *JSON_LINES):
        return set(map(_plain, re.findall(r'"([^"]{1,40})"\s*:', head)))
    return set(map(_plain, re.split("[,;\t|\n]", head)))


def has_columns(path: Path, columns: Columns, required: Sequence[str]) -> bool:
    """Whether the header of a table, or the keys of a JSONL file, name them."""
    if path.suffix.lower() in JSON_LINES:
        return set(required) <= set(locate(column_names(path), columns))
    return _header(_head(path), columns, required) is not None


def in_folder(folder: Path) -> list[Path]:
    """A folder's tables, without the hidden twins that macOS leaves beside them."""
    files = sorted(folder.iterdir())
    return [file for file in files if file.suffix.lower() in SUFFIXES and file.name[0] != "."]


@lru_cache(maxsize=1024)
def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def locate(names: Iterable[str], columns: Columns) -> dict[str, int]:
    """Where among `names` each column is, if it is there."""
    plain = list(map(_plain, names))
    return {
        column: plain.index(present[0])
        for column, aliases in columns.items()
        if (present := [alias for alias in aliases if alias in plain])
    }


def _objects(
    path: Path, records: Iterable[tuple[str, Any]], columns: Columns, required: Sequence[str]
) -> Iterator[Row]:
    layouts: dict[tuple[str, ...], dict[str, int]] = {}
    for place, record in records:
        if not isinstance(record, dict):
            raise DmsmError(f"{path}, {place}: expected an object with {' and '.join(required)}.")
        if (keys := tuple(record)) not in layouts:
            layouts[keys] = locate(keys, columns)
        row = Row(path, place, {column: record[keys[at]] for column, at in layouts[keys].items()})
        if absent := [column for column in required if column not in row.cells]:
            raise row.error(f"there is no {absent[0]!r} among the keys {', '.join(keys)}.")
        yield row


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _header(lines: list[str], columns: Columns, required: Sequence[str]) -> tuple[int, str] | None:
    """The first line, and the separator, that give the required columns."""
    for start, line in enumerate(lines[:HEADER_LINES]):
        found = {separator: locate(_split(line, separator), columns) for separator in ",\t;|"}
        separator = max(found, key=lambda separator: len(found[separator]))
        if set(required) <= set(found[separator]):
            return start, separator
    return None


def _require_header(
    path: Path, lines: list[str], columns: Columns, required: Sequence[str]
) -> tuple[int, str]:
    if not (found := _header(lines, columns, required)):
        first = next((line.strip() for line in lines if line.strip()), "")
        raise DmsmError(
            f"{path} has no header row with the columns {' and '.join(required)}; "
            + (f"it starts with {first[:80]!r}. Add such a row." if first else "it is empty.")
        )
    if above := [repr(line[:40]) for line in lines[: found[0]] if _plain(line)]:
        say(f"{path}: line {found[0] + 1} is the header. Left out above it: {some(above, 2)}.")
    return found


def _tab_cell(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if re.fullmatch(r'"([^"]|"")*"', cell) else cell


def _delimited(path: Path, columns: Columns, required: Sequence[str]) -> Iterator[Row]:
    lines = read_text(path).split("\n")
    start, separator = _require_header(path, lines, columns, required)
    header, body = _split(lines[start], separator), lines[start + 1 :]
    located, names = locate(header, columns), list(map(_plain, header))
    if twice := [column for column, at in located.items() if names.count(names[at]) > 1]:
        raise DmsmError(f"{path} has two {twice[0]} columns. Rename or delete one.")
    read = {names[at] for at in located.values()}
    if more := [name for name in names if name not in read and name.rstrip("0123456789") in read]:
        say(f"{path}: the columns {some(more)} are not read. Give each value a row of its own.")
    width = max(at for at, name in enumerate(names) if name) + 1
    reader = csv.reader(
        (line + "\n" for line in body), delimiter=separator, skipinitialspace=True, strict=True
    )
    # Scripts write tab-separated files without quoting, where a stray quote would swallow rows.
    bare = separator in "\t|" and all(
        line.count(separator) == len(header) - 1 for line in body if '"' in line
    )
    records = (list(map(_tab_cell, line.split(separator))) for line in body) if bare else reader
    line = start + 2
    try:
        for cells in records:
            if any(cell.strip() for cell in cells[width:]):
                raise DmsmError(
                    f"{path}, line {line}: {len(cells)} cells under {width} columns. "
                    f"Put quotes around text that holds {separator!r}."
                )
            if any(cell.strip() for cell in cells) and cells != header:
                cells += [""] * (width - len(cells))
                yield Row(
                    path, f"line {line}", {c: original_text(cells[at]) for c, at in located.items()}
                )
            line = line + 1 if bare else start + 2 + reader.line_num
    except csv.Error as error:
        raise DmsmError(f"{path}, line {line}: a quote is out of place ({error}).") from None


def spreadsheet_text(text: str) -> str:
    """A cell that a spreadsheet shows, and never runs as a formula."""
    return "'" + text if _FORMULA.match(text) else text


def original_text(cell: str) -> str:
    """Undo `spreadsheet_text`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def csv_text(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    csv.writer(text := io.StringIO()).writerows(
        [spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row]
        for row in (header, *rows)
    )
    return text.getvalue()


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    write_text(path, csv_text(header, rows))
