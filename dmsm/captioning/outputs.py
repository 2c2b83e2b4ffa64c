"""Captions as files: JSONL, COCO results, CSV and sidecars."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from dmsm.captioning.candidates import Candidate
from dmsm.data.ids import coco_number
from dmsm.data.tables import csv_text
from dmsm.errors import DmsmError

SUFFIXES = (".jsonl", ".json", ".csv")


@dataclass(frozen=True)
class Captioned:
    image: str  # the photo's path below the folder
    candidates: list[Candidate]  # best first

    @property
    def caption(self) -> str:
        return self.candidates[0].caption

    @property
    def score(self) -> float:
        return self.candidates[0].score

    def as_json(self) -> dict[str, Any]:
        best = {"image": self.image, "caption": self.caption, "score": self.score}
        return best | {"candidates": list(map(asdict, self.candidates))}


def check_format(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise DmsmError(
            f"Cannot tell a format from the name {path.name}. End it in .jsonl, .json (COCO "
            "results) or .csv, or use --sidecars for a .txt beside each photo."
        )


def render(results: Sequence[Captioned], path: Path) -> str:
    """The text of a file in the format that its name asks for."""
    if path.suffix.lower() == ".jsonl":
        return "".join(json.dumps(result.as_json()) + "\n" for result in results)
    if path.suffix.lower() == ".csv":
        return csv_text(
            ("image", "caption", "score"), ((r.image, r.caption, r.score) for r in results)
        )
    numbers = [coco_number(result.image) for result in results]
    numbered = None not in numbers and len(set(numbers)) == len(numbers)
    rows = [
        {"image_id": number if numbered else result.image, "caption": result.caption}
        for number, result in zip(numbers, results, strict=True)
    ]
    return json.dumps(rows, indent=1) + "\n"
