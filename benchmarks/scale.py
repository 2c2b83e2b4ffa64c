"""Search in large collections, whose vectors are made from real ones, with real text queries."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import faiss
import numpy as np

import dmsm
from benchmarks.harness import DATA, WORK, main, median_run, median_seconds, run, table, timed
from dmsm.data.sentences import read_sentences
from dmsm.digests import stamp
from dmsm.index.collection import Collection, best
from dmsm.index.store import Store

PART = 20_000
QUERIES = 100
NOISE = 0.5  # of the spread of real photos


def vectors(count: int) -> Iterator[np.ndarray]:
    """Each is a blend of two Pascal photos, plus Gaussian noise with those photos' covariance."""
    paths = sorted((DATA / "pascal" / "images").iterdir())
    real, random = Store(dmsm.load().image_encoder()).photos(paths)[0], np.random.default_rng(0)
    _, sizes, axes = np.linalg.svd(real - real.mean(0), full_matrices=False)
    colour = NOISE * sizes[:, None] * axes / len(real) ** 0.5
    for _ in range(count // PART):
        first, second = real[random.integers(len(real), size=(2, PART))]
        made = first + random.random((PART, 1), np.float32) / 2 * (second - first)
        made += random.standard_normal((PART, len(colour)), np.float32) @ colour
        yield made / np.linalg.norm(made, axis=1, keepdims=True)


def collection(count: int, files: bool) -> tuple[Collection, Any]:
    """An index of `count` members, and flat FAISS over the same vectors."""
    (folder := WORK / f"photos-{count}").mkdir(exist_ok=True)
    ours, flat = dmsm.open_index(folder, index=WORK / f"index-{count}"), faiss.IndexFlatIP(768)
    empty, members = not ours.members.revision(), []
    for part in vectors(count):
        digests = [at.to_bytes(16) for at in range(flat.ntotal, flat.ntotal + PART)]
        flat.add(part)
        if empty:
            with ours.store.connect() as db:
                rows = zip(digests, map(np.ndarray.tobytes, part), strict=True)
                db.executemany("REPLACE INTO vectors VALUES (?, ?)", rows)
            members += [
                (f"{int.from_bytes(d) // 1000}/{int.from_bytes(d)}.jpg", d, d) for d in digests
            ]
    for at, (name, _, digest) in enumerate(members if files else ()):
        (path := ours.path / name).parent.mkdir(exist_ok=True)
        path.touch()
        members[at] = name, stamp(str(path), path.stat()), digest
    ours.members.update([], members)
    print(f"Compressing {count:,}: {timed(lambda: ours.members.compress(count))[0]:.0f} s")
    return ours, flat


def _search(ours: Collection, *flags: str) -> Any:
    runs = [
        run("dmsm", "search", ours.path, "a red bus", "--index", ours.store.home, *flags)
        for _ in range(3)
    ]
    return median_run(runs)


def process() -> None:
    ours, flat = collection(100_000, files=True)
    faiss.write_index(flat, index := str(WORK / "flat.faiss"))
    peer = min(
        (run("benchmarks.peers", "search", index, "a red bus", HF_HUB_OFFLINE=1) for _ in range(2)),
        key=lambda p: p.seconds,
    )
    runs = {
        "transformers + FAISS": peer,
        "`dmsm search --no-refresh`": _search(ours, "--no-refresh"),
        "`dmsm search`": _search(ours),
    }
    rows = (
        [name, f"{p.seconds:.2f}", f"{peer.seconds / p.seconds:.1f}x", f"{p.gigabytes:.1f} GB"]
        for name, p in runs.items()
    )
    table(["100,000 photos, whole process", "Seconds", "Speed", "Memory"], rows)

    def listing() -> None:
        for folder, _, names in os.walk(ours.path):
            for name in names:
                os.stat(os.path.join(folder, name))

    jobs: dict[str, Any] = {"`os.walk` and `os.stat`": listing, "dmsm's refresh": ours.refresh}
    table(
        ["100,000 unchanged files", "Seconds"],
        ([k, f"{median_seconds(v):.2f}"] for k, v in jobs.items()),
    )


def million() -> None:
    ours, flat = collection(1_000_000, files=False)
    texts = read_sentences(DATA / "pascal" / "captions.csv")[::40][:QUERIES]
    queries = Store(ours.model.text_encoder()).texts(texts)
    exact = flat.search(queries, 10)[1]
    ours.members.nearest(queries[0], 10)
    seconds, found = timed(lambda: [best(ours.members.nearest(query, 10), 10) for query in queries])
    shared = [
        len({int(Path(h.id).stem) for h in hits} & set(row))
        for hits, row in zip(found, exact, strict=True)
    ]
    theirs, mine = median_seconds(lambda: flat.search(queries[:1], 10), 9), seconds / QUERIES
    rows = [
        ["Flat FAISS", f"{1000 * theirs:.1f}", "", 1.0],
        ["dmsm", f"{1000 * mine:.1f}", f"{theirs / mine:.1f}x", float(np.mean(shared)) / 10],
    ]
    table(["1,000,000 vectors", "ms a query", "Speed", "Recall@10 of exact"], rows)
    whole = _search(ours, "--no-refresh")
    print(f"The whole process: {whole.seconds:.2f} s, {whole.gigabytes:.2f} GB")


if __name__ == "__main__":
    main(process, million)
