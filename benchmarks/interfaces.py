"""Each action through the CLI, Python and the app, at a usual size and at ten times that.

Photos and texts are embedded beforehand: `benchmarks.speed` times the networks.
"""

import json
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gradio_client import Client, handle_file

import dmsm
from benchmarks.harness import DATA, WORK, main, run, table, timed
from dmsm.data.sentences import read_sentences

TEXT_RUN, VIEWS_RUN = WORK / "squad-dssm", WORK / "amazon"  # from `benchmarks.training`
PHOTO, QUERY = DATA / "flowers" / "images" / "image_00001.jpg", "purple petals"

Action = tuple[str, list[Any], Callable[[], object], Callable[[], object] | None]
"""A name, a command's arguments, the call in Python, and the call of the app if it has one."""


@contextmanager
def _app(*arguments: object) -> Iterator[Callable[..., Any]]:
    command = [sys.executable, "-m", "dmsm", "ui", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            client = Client(re.findall(r"http://\S+", server.stdout.readline())[0], verbose=False)
            yield lambda name, *values: client.predict(*values, api_name=f"/{name}")
        finally:
            server.terminate()


def _write(path: Path, text: str) -> Path:
    path.write_text(text, "utf-8")
    return path


def _photo_actions(scale: int) -> Iterator[Action]:
    (folder := WORK / f"flowers-x{scale}").mkdir(exist_ok=True)
    for path in sorted(PHOTO.parent.iterdir())[: 700 * scale]:
        if not (folder / path.name).exists():
            shutil.copy(path, folder)
    texts = read_sentences(DATA / "coco-captions.txt")
    few, count = texts[: 5 * scale], 400 * scale
    ours = _write(WORK / "ours.json", json.dumps({at: texts[at] for at in range(count)}))
    theirs = _write(
        WORK / "theirs.json", json.dumps({at: texts[5 * at : 5 * at + 5] for at in range(count)})
    )
    model, evaluate = dmsm.load(), dmsm.evaluate_captions
    (index := dmsm.open_index(folder, model)).refresh()
    with _app(folder) as app:
        yield "index, unchanged (700 photos)", ["index", folder], index.refresh, None
        yield (
            "search",
            ["search", folder, QUERY],
            lambda: index.search(QUERY),
            lambda: app("search", QUERY),
        )
        yield (
            "search --like",
            ["search", folder, "--like", PHOTO],
            lambda: index.search(like=PHOTO),
            lambda: app("similar", PHOTO.name),
        )
        yield (
            "embed",
            ["embed", folder, "-o", WORK / "out.npz"],
            lambda: dmsm.embed(folder, model),
            None,
        )
        yield (
            "rank (5 captions)",
            ["rank", PHOTO, *few],
            lambda: dmsm.rank(PHOTO, few, model),
            lambda: app("rank", handle_file(PHOTO), few),
        )
        yield (
            "eval captions (400 images)",
            ["eval", "captions", ours, "--references", theirs],
            lambda: evaluate(ours, theirs).summary(),
            lambda: app("evaluate", handle_file(ours), handle_file(theirs)),
        )


def _other_actions(scale: int) -> Iterator[Action]:
    lines = (DATA / "squad.csv").read_text("utf-8").splitlines(keepends=True)
    pairs = _write(WORK / f"squad-x{scale}.csv", "".join(lines[: 2200 * scale]))
    model, views, liked = (
        dmsm.load(TEXT_RUN),
        dmsm.load(VIEWS_RUN),
        list(map(str, range(3 * scale))),
    )
    (index := dmsm.open_index(pairs, model)).refresh()
    with _app(pairs, "--model", TEXT_RUN) as app:
        yield (
            "search documents (2,200 rows)",
            ["search", pairs, QUERY, "--model", TEXT_RUN],
            lambda: index.search(QUERY),
            lambda: app("search", QUERY),
        )
    yield (
        "eval retrieval (the same)",
        ["eval", "retrieval", pairs, "--model", TEXT_RUN, "--split", "all"],
        lambda: dmsm.evaluate_retrieval(pairs, [model], "all"),
        None,
    )
    dmsm.recommend(views, liked=liked)  # the first call ever exports the user tower
    with _app("--model", VIEWS_RUN) as app:
        yield (
            "recommend (3 liked)",
            ["recommend", "--model", VIEWS_RUN, "--liked", *liked],
            lambda: dmsm.recommend(views, liked=liked),
            lambda: app("recommend", None, liked),
        )
    captioner, samples = dmsm.Captioner(samples=4 * scale), ["-n", 4 * scale]
    yield "caption (4 samples)", ["caption", PHOTO, *samples], lambda: captioner(PHOTO), None


def actions() -> None:
    """The CLI is a whole process; the other two are the second call in a running one."""
    seconds: dict[str, list[list[str]]] = {}
    for scale in (1, 10):
        for source in (_photo_actions, _other_actions):
            for name, arguments, *calls in source(scale):
                times = [run("dmsm", *arguments).seconds]
                times += [min(timed(call)[0] for _ in range(2)) for call in calls if call]
                seconds.setdefault(name, []).append(
                    [f"{x:.2f}" for x in times] + [""] * (3 - len(times))
                )
    rows = (
        [name, *(" / ".join(filter(None, pair)) for pair in zip(*both, strict=True))]
        for name, both in seconds.items()
    )
    table(["Seconds, usual / tenfold", "CLI", "Python", "App"], rows)


if __name__ == "__main__":
    main(actions)
