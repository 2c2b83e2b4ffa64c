"""Listing the photos under a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from dmsm.errors import DmsmError
from dmsm.files import cache_dir
from dmsm.progress import report_skipped

PHOTO_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".gif", ".bmp"),
    *(".tif", ".tiff", ".avif", ".heic", ".heif", ".hif"),
)
MAX_PHOTOS = 5_000_000
# What macOS, Windows, Linux desktops and NAS boxes keep beside the user's own files.
SYSTEM_NAMES = ("._", "__MACOSX", "@eaDir", "$RECYCLE.BIN", ".Trash", ".thumbnails", ".AppleDouble")


def is_photo(name: str) -> bool:
    return name.lower().endswith(PHOTO_SUFFIXES)


def _identity(path: str | Path) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino


def walk_photos(folder: Path, problems: dict[str, str]) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Each photo's id, which is its path below `folder`, with its directory entry.

    Links are followed, but no folder is entered twice, and a folder's own name wins over a
    link's. Folders that cannot be listed are put in `problems`.
    """
    if not folder.is_dir():
        fault = "is not a folder" if folder.exists() else "does not exist"
        raise DmsmError(f"{folder} {fault}. Check the path, and that its drive is in.")
    seen = {_identity(cache_dir())} - {_identity(folder)}
    plain, linked, count = [("", os.fspath(folder))], list[tuple[str, str]](), 0
    while plain or linked:
        prefix, path = (plain or linked).pop()
        try:
            if (identity := _identity(path)) in seen:
                continue
            seen.add(identity)
            with os.scandir(path) as listing:
                entries = [entry for entry in listing if not entry.name.startswith(SYSTEM_NAMES)]
        except OSError as error:
            if not prefix:
                raise
            problems[prefix] = str(error.strerror)
            continue
        for entry in entries:
            if not entry.is_symlink() and entry.is_dir():
                plain.append((f"{prefix}{entry.name}/", entry.path))
            elif entry.is_symlink() and os.path.isdir(entry):
                if not folder.resolve().is_relative_to(os.path.realpath(entry)):  # a loop upwards
                    linked.append((f"{prefix}{entry.name}/", entry.path))
            elif is_photo(entry.name):
                if (count := count + 1) > MAX_PHOTOS:
                    raise DmsmError(f"{folder} has over {MAX_PHOTOS:,} photos. Take its parts.")
                yield prefix + entry.name, entry


def list_photos(folder: Path) -> list[str]:
    """The photos' ids, sorted."""
    problems: dict[str, str] = {}
    ids = sorted(name for name, _ in walk_photos(folder, problems))
    report_skipped(problems)
    return ids


def photos_at(path: Path) -> tuple[Path, list[str]]:
    """A folder and the ids of its photos, or one photo's folder and its name."""
    return (path.parent, [path.name]) if path.is_file() else (path, list_photos(path))
