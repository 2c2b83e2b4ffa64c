"""METEOR 1.5, from the official Java program that the `meteor` extra brings."""

import shutil
import subprocess
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from dmsm.errors import DmsmError
from dmsm.metrics.tokens import tokenize


def _run(jar: Path, lines: list[str]) -> list[str]:
    command = ["java", "-Xmx2G", "-Dfile.encoding=UTF-8", "-jar", str(jar)]
    command += ["-", "-", "-stdio", "-l", "en", "-norm"]
    done = subprocess.run(
        command, input="\n".join(lines) + "\n", capture_output=True, encoding="utf-8"
    )
    if done.returncode:
        raise DmsmError(f"METEOR failed: {done.stderr.strip().partition(chr(10))[0]}")
    return done.stdout.splitlines()


def meteor(
    candidates: Sequence[str], references: Sequence[Sequence[str]]
) -> tuple[float, np.ndarray]:
    """The corpus score, which is not a mean, and each image's."""
    spec = find_spec("pycocoevalcap")
    if not spec or not spec.submodule_search_locations or not shutil.which("java"):
        raise DmsmError("METEOR needs Java, and dmsm installed with its [meteor] extra.")
    jar = Path(next(iter(spec.submodule_search_locations))) / "meteor" / "meteor-1.5.jar"
    # Tokenising splits any "|||" in a caption, so none can pass for the separator.
    requests = [
        " ||| ".join(["SCORE", *(" ".join(tokenize(text)) for text in (*theirs, ours))])
        for ours, theirs in zip(candidates, references, strict=True)
    ]
    *each, total = map(float, _run(jar, [" ||| ".join(["EVAL", *_run(jar, requests)])]))
    return total, np.array(each)
