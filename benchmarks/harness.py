"""Where the benchmarks read and write, and how they time and print."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

DATA = Path(os.environ.get("DMSM_DATA", "data"))
WORK = Path(os.environ.get("DMSM_BENCH", "runs/benchmarks")).absolute()
FLOWERS_RUN = WORK / "flowers"  # written by `benchmarks.training`


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print Markdown, each row as soon as it is measured."""
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)


def timed(work: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def median_seconds(work: Callable[[], object], times: int = 3) -> float:
    return sorted(timed(work)[0] for _ in range(times))[times // 2]


@dataclass(frozen=True)
class Process:
    seconds: float
    gigabytes: float  # the peak resident size of it or of any one child
    output: str

    @property
    def json(self) -> Any:
        return json.loads(self.output)


def median_run(runs: Sequence[Process]) -> Process:
    return sorted(runs, key=lambda process: process.seconds)[len(runs) // 2]


# A fresh, small parent, since Linux counts a forked child's first pages as its parent's size.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.call(sys.argv[1:])
print(f"\\n{time.perf_counter() - start}", resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)
"""


def run(module: str, *arguments: object, **environment: object) -> Process:
    """`python -m module ...` as a whole process."""
    command = [sys.executable, "-c", _MEASURE, sys.executable, "-m", module, *map(str, arguments)]
    settings = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run(command, capture_output=True, text=True, env=settings)
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])
    output, _, last = done.stdout.rstrip().rpartition("\n")
    seconds, kilobytes = map(float, last.split())
    return Process(seconds, kilobytes / 2**20, output)


def main(*parts: Callable[[], None]) -> None:
    """Run the parts named on the command line, or all."""
    WORK.mkdir(parents=True, exist_ok=True)
    by_name = {part.__name__: part for part in parts}
    for name in sys.argv[1:] or by_name:
        by_name[name]()
