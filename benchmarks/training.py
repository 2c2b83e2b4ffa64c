"""What each training command reaches on its test split, and what it costs."""

import json
import random
from collections.abc import Iterator
from typing import Any

from benchmarks.harness import DATA, FLOWERS_RUN, WORK, Process, main, run, table
from dmsm.data.tables import write_csv
from dmsm.files import remove

TEXT_MODELS = ("dssm", "cdssm", "rdssm")


def train(name: str, *arguments: str, **environment: object) -> tuple[Process, Any]:
    process = run(
        "dmsm.train", *arguments, f"output={WORK / name}", "overwrite=true", **environment
    )
    return process, json.loads((WORK / name / "metrics.json").read_text())


def _cost(process: Process) -> list[str]:
    return [f"{process.seconds:.0f} s", f"{process.gigabytes:.1f} GB"]


def _flowers(name: str, *arguments: str, **environment: object) -> list[Any]:
    process, metrics = train(name, f"data.path={DATA / 'flowers'}", *arguments, **environment)
    recalls = [metrics["test"]["text_to_image"][f"recall@{k}"] for k in (1, 5, 10)]
    label = f"`{' '.join(['model=dmsm', *arguments])}`"
    return [label, *recalls, metrics["test"]["image_to_text"]["recall@1"], *_cost(process)]


_PHOTO_HEADER = ["Run", "Text to image R@1", "R@5", "R@10", "Image to text R@1", "Time", "Memory"]


def photos() -> None:
    """From an empty cache: the export and the features are in the time."""
    remove(cold := WORK / "cold-cache")
    table(_PHOTO_HEADER, [_flowers(FLOWERS_RUN.name, DMSM_CACHE=cold)])


def photo_variants() -> None:
    """With features that are already cached."""
    variants = {"flowers-siglip2": "image=siglip2", "flowers-paper": "recipe=paper"}
    table(_PHOTO_HEADER, (_flowers(name, setting) for name, setting in variants.items()))


def texts() -> None:
    def rows() -> Iterator[list[Any]]:
        for data in ("paraphrases", "squad"):
            for model in TEXT_MODELS:
                process, found = train(
                    f"{data}-{model}", f"model={model}", f"data.path={DATA / data}.csv"
                )
                scores = found["baselines"]["bm25"], found["test"], found["test"]["hybrid"]
                yield [data, model, *(score["ndcg@10"] for score in scores), *_cost(process)]

    table(["Data", "Model", "BM25", "Towers alone", "As served", "Time", "Memory"], rows())


def views() -> None:
    process, found = train("amazon", "model=mvdssm", f"data.path={DATA / 'amazon'}")
    cells = [(domain, cell) for domain, both in found["test"].items() for cell in both]
    table(
        ["MRR (recall@10)", *map(", ".join, cells)],
        (
            [name, *("{mrr:.3f} ({recall@10:.3f})".format(**scores[d][c]) for d, c in cells)]
            for name, scores in (found["baselines"] | {"mvdssm": found["test"]}).items()
        ),
    )
    print(*_cost(process))


def chinese() -> None:
    """50,000 made-up pairs over 3,500 characters, with Zipf's frequencies."""
    chance, characters = random.Random(0), [chr(0x4E00 + at) for at in range(3500)]
    weights = [1 / rank for rank in range(1, 3501)]
    words = ["".join(chance.choices(characters, weights, k=2)) for _ in range(40_000)]
    documents = [chance.choices(words, k=15) for _ in range(50_000)]
    rows = (("".join(chance.sample(text, 4)), "".join(text)) for text in documents)
    write_csv(path := WORK / "chinese.csv", ("query", "document"), rows)
    process, _ = train(
        "chinese", "model=dssm", f"data.path={path}", "train.epochs=1", "train.min_steps=0"
    )
    table(["Run", "Time", "Memory"], [["50,000 Chinese pairs, one epoch", *_cost(process)]])


if __name__ == "__main__":
    main(photos, photo_variants, texts, views, chinese)
