"""Captioning a folder. Each answer is kept as it comes, so a stopped run resumes."""

import hashlib
import json
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

from dmsm.captioning import outputs
from dmsm.captioning.candidates import Candidate, read_candidates
from dmsm.captioning.captioner import Captioner
from dmsm.captioning.outputs import Captioned
from dmsm.data.folders import photos_at
from dmsm.data.sidecars import sidecar_of
from dmsm.database import connect, select_in
from dmsm.digests import photo_digests
from dmsm.errors import DmsmError, UnreadableImage, some
from dmsm.files import StrPath, cache_dir, fingerprint, write_text
from dmsm.progress import report_skipped, say, track
from dmsm.runtime.streams import parallel

Job = tuple[str, Sequence[Candidate]]  # a photo's path, and the user's candidates for it
Answer = list[Candidate] | UnreadableImage

SCHEMA = """
    CREATE TABLE IF NOT EXISTS answers (job TEXT PRIMARY KEY, candidates TEXT);
    CREATE TABLE IF NOT EXISTS written (file TEXT PRIMARY KEY)
"""
FLUSH_SECONDS = 5  # between rewrites of the output, unless rewriting is slow


def _journal() -> Path:
    return cache_dir() / "captions.sqlite"


def _answer(captioner: Captioner, jobs: Iterable[Job]) -> Iterator[Answer]:
    def one(job: Job) -> Answer:
        try:
            return captioner(*job)
        except UnreadableImage as error:
            return error

    captioner.prepare()
    return parallel(one, jobs)


def _answers(
    captioner: Captioner, jobs: Sequence[Job], ray: str | None
) -> Iterator[tuple[int, Answer]]:
    """Each job's position and answer: first those in the journal, then the rest as they end."""
    keys: dict[int, str] = {}
    for at, digest in enumerate(photo_digests([path for path, _ in jobs], cache_dir())):
        if isinstance(digest, UnreadableImage):
            yield at, digest
        else:
            keys[at] = fingerprint(captioner.fingerprint, digest.hex(), jobs[at][1])
    with connect(_journal(), SCHEMA) as db:
        done = dict(select_in(db, "SELECT * FROM answers WHERE job IN ({})", list(keys.values())))
    for at, key in keys.items():
        if key in done:
            yield at, [Candidate(**fields) for fields in json.loads(done[key])]
    if not (todo := [at for at, key in keys.items() if key not in done]):
        return
    fresh: Iterable[tuple[int, Answer]] = enumerate(_answer(captioner, (jobs[at] for at in todo)))
    if ray:
        from dmsm.index.cluster import spread

        fresh = spread(ray, partial(_answer, captioner), [jobs[at] for at in todo], batch=2)
    for place, answer in track(fresh, "Captioning", len(todo)):
        if isinstance(answer, list):
            with connect(_journal(), SCHEMA) as db:
                row = keys[todo[place]], json.dumps(list(map(asdict, answer)))
                db.execute("REPLACE INTO answers VALUES (?, ?)", row)
        yield todo[place], answer


class _Output:
    """A file that is replaced only while it holds exactly what this same job wrote there."""

    def __init__(self, path: Path, job: str, overwrite: bool) -> None:
        outputs.check_format(path)
        self._path, self._job, self._overwrite = path, job, overwrite
        self.due = time.monotonic() + FLUSH_SECONDS
        self._check()

    def _mark(self, content: bytes) -> tuple[str]:
        return (fingerprint(self._job, hashlib.sha256(content).hexdigest()),)

    def _check(self) -> None:
        if self._overwrite or not self._path.exists() or not (content := self._path.read_bytes()):
            return
        with connect(_journal(), SCHEMA) as db:
            if not db.execute(
                "SELECT 1 FROM written WHERE file = ?", self._mark(content)
            ).fetchone():
                raise DmsmError(
                    f"{self._path} holds other text. Name another file, or add --overwrite."
                )

    def write(self, results: Sequence[Captioned]) -> None:
        start, text = time.monotonic(), outputs.render(results, self._path)
        self._check()
        with connect(_journal(), SCHEMA) as db:
            db.execute(
                "REPLACE INTO written VALUES (?)", self._mark(text.encode(errors="surrogateescape"))
            )
        write_text(self._path, text)
        self.due = time.monotonic() + max(FLUSH_SECONDS, 50 * (time.monotonic() - start))


def _sidecars(
    folder: Path, names: Sequence[str], overwrite: bool
) -> tuple[dict[str, Path], dict[str, Captioned]]:
    """Each photo's sidecar, and the captions of those that are to be kept as they are."""
    stems = Counter(sidecar_of(folder / name) for name in names)
    targets, kept = {}, {}
    for name in names:
        plain = sidecar_of(folder / name)  # a.jpg and a.png cannot both have a.txt
        targets[name] = target = plain if stems[plain] == 1 else folder / f"{name}.txt"
        if not overwrite and target.exists():
            text = " ".join(target.read_text("utf-8-sig", errors="replace").split())
            kept[name] = Captioned(name, [Candidate(text)])
    if kept:
        say(f"Keeping the .txt beside {some(list(kept))}; --overwrite replaces it.")
    return targets, kept


def caption(
    path: StrPath,
    captioner: Captioner | None = None,
    *,
    candidates: StrPath | None = None,
    output: StrPath | None = None,
    sidecars: bool = False,
    overwrite: bool = False,
    ray: str | None = None,
) -> list[Captioned]:
    """Caption a photo, or each readable photo under a folder.

    `candidates` is a file of the user's own. `output` ends in .jsonl, .json or .csv, and
    `sidecars` puts a .txt beside each photo. Neither replaces other text without `overwrite`.
    """
    folder, names = photos_at(Path(path).absolute())
    if not names:
        raise DmsmError(f"{path} holds no photos.")
    captioner = captioner or (Captioner(generator=None) if candidates else Captioner())
    own = read_candidates(Path(candidates), names) if candidates else {}
    job = fingerprint(captioner.fingerprint, Path(path).absolute(), candidates)
    file = _Output(Path(output), job, overwrite) if output else None
    targets, kept = _sidecars(folder, names, overwrite) if sidecars else ({}, {})

    results: dict[str, Captioned] = {} if output else kept
    todo = [name for name in names if name not in results]
    jobs = [(str(folder / name), own.get(name, ())) for name in todo]
    for at, answer in _answers(captioner, jobs, ray):
        if isinstance(answer, UnreadableImage):
            if Path(path).is_file():
                raise answer
            report_skipped({todo[at]: answer.reason})
            continue
        results[todo[at]] = result = Captioned(todo[at], answer)
        if (target := targets.get(result.image)) and (overwrite or not target.exists()):
            write_text(target, result.caption + "\n")
        if file and time.monotonic() > file.due:
            file.write([results[name] for name in sorted(results)])
    ordered = [results[name] for name in sorted(results)]
    if file:
        file.write(ordered)
    return ordered
