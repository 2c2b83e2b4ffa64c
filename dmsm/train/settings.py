"""Everything that decides a training run, as ordinary typed values. `conf/` explains each."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import yaml

from dmsm.errors import DmsmError


@dataclass(frozen=True)
class Schedule:
    epochs: int
    min_steps: int
    batch: int
    together: int
    lr: float
    head_lr: float
    weight_decay: float
    clip: float | None
    gamma: float
    negatives: int | None
    reverse: float

    def __post_init__(self) -> None:
        for name in ("epochs", "batch", "together", "gamma", "negatives", "clip"):
            if (value := getattr(self, name)) is not None and value <= 0:
                raise DmsmError(f"train.{name} is {value}; it must be above 0.")
        for name in ("min_steps", "lr", "head_lr", "weight_decay", "reverse"):
            if (value := getattr(self, name)) < 0:
                raise DmsmError(f"train.{name} is {value}; it must not be negative.")
        if self.reverse > 1:
            raise DmsmError(f"train.reverse is {self.reverse}; it must be from 0 to 1.")


@dataclass(frozen=True)
class Settings:
    model: str
    recipe: str
    kind: str
    data: Path | None
    output: Path | None
    overwrite: bool
    seed: int
    train: Schedule
    vocabulary: int
    whole_words: bool
    shared: bool
    text: dict[str, Any]
    image: dict[str, Any]
    head: dict[str, Any]

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise DmsmError(f"seed is {self.seed}; it must not be negative.")
        if (members := self.head.get("members", 1)) <= 0:
            raise DmsmError(f"head.members is {members}; it must be above 0.")

    def as_yaml(self) -> str:
        values = asdict(self)
        values["data"] = {"path": self.data and str(self.data.absolute())}
        values["output"] = self.output and str(self.output)
        return yaml.safe_dump(values, sort_keys=False, allow_unicode=True)
