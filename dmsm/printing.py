"""What commands print on stdout."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def print_json(value: Any) -> None:
    print(json.dumps(value, allow_nan=False))


def visible(text: str) -> str:
    """Text that cannot move a terminal's cursor or break a line."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def print_scored(rows: Iterable[tuple[float, str]]) -> None:
    for score, text in rows:
        print(f"{score:6.3f}  {visible(text)}")


def _flat(metrics: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in metrics.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{name} ")
        elif not isinstance(value, list):
            text = f"{value:.4f}" if isinstance(value, float) else str(value)
            yield prefix + name, "undefined" if value is None else text


def print_metrics(columns: Mapping[str, Mapping[str, Any]]) -> None:
    """Nested scores as a table, with a column for each model or system."""
    cells = [dict(_flat(metrics)) for metrics in columns.values()]
    rows = [["", *columns]] if any(columns) else []
    rows += [[name, *(column.get(name, "") for column in cells)] for name in cells[0]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *rest in rows:
        padded = (cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True))
        print(visible("  ".join([first.ljust(widths[0]), *padded]).rstrip()))
