"""Where dmsm keeps things, and writing them so that a kill leaves no half."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dmsm.progress import say

StrPath = str | os.PathLike[str]


def cache_dir() -> Path:
    """The folder of everything that can be made again: `DMSM_CACHE`, or the user's cache."""
    from platformdirs import user_cache_path

    folder = Path(os.environ.get("DMSM_CACHE") or user_cache_path("dmsm"))
    if not folder.exists():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder.absolute()


def fingerprint(*parts: object) -> str:
    """A short name for a combination of JSON values."""
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:24]


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A path to write a file or folder at, which becomes `target` only once it is whole."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex[:12]}.part{target.suffix}")
    try:
        yield draft
        draft.replace(target)
    finally:
        remove(draft)


def write_text(target: Path, text: str) -> None:
    with replacing(target) as draft:
        draft.write_text(text, encoding="utf-8", errors="surrogateescape", newline="")


def write_json(target: Path, value: Any) -> None:
    write_text(target, json.dumps(value, indent=1) + "\n")


@contextmanager
def locked(path: Path, doing: str) -> Iterator[None]:
    """Keep other threads and processes from the same job. A kill releases the lock."""
    from filelock import FileLock, Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path.with_name(path.name + ".lock"))
    try:
        lock.acquire(timeout=2)
    except Timeout:
        say(f"Waiting for another command that is {doing}.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
