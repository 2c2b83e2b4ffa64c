"""Captions kept in a `.txt` beside each photo."""

from pathlib import Path

from dmsm.data import tables
from dmsm.data.folders import list_photos
from dmsm.errors import some
from dmsm.progress import say


def sidecar_of(photo: Path) -> Path:
    return photo.with_suffix(".txt")


def read_sidecars(folder: Path) -> dict[str, list[str]]:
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
    return {name: list(tables.read_lines(path).values()) or [""] for name, path in texts.items()}
