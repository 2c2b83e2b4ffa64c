"""How often each caption score prefers the caption that people preferred (Pascal-50S)."""

import json
from typing import Any

import numpy as np

import dmsm
from benchmarks.harness import DATA, main, table
from dmsm.index.store import Store
from dmsm.metrics.captions import score_captions
from dmsm.metrics.similarity import ref_similarity, similarity


def _split(name: str) -> tuple[list[Any], tuple[Any, Any, Any]]:
    """The pairs, and the vectors of both captions of each with their photo and references."""
    lines = (DATA / "pascal" / "preferences.jsonl").read_text("utf-8").splitlines()
    rows, model = [row for row in map(json.loads, lines) if row["split"] == name], dmsm.load()
    texts = Store(model.text_encoder()).texts
    photos, _ = Store(model.image_encoder()).photos(
        [DATA / "pascal" / row["image"] for row in rows]
    )
    references = [texts(row["references"]) for row in rows]
    captions = texts([text for row in rows for text in row["captions"]])
    return rows, (captions, photos.repeat(2, 0), [x for x in references for _ in range(2)])


def _accuracy(rows: list[Any], scores: np.ndarray) -> float:
    """A tie counts as wrong."""
    pairs, preferred = scores.reshape(-1, 2), np.array([row["preferred"] for row in rows])
    return float(np.mean(np.where(preferred, pairs[:, 1] > pairs[:, 0], pairs[:, 0] > pairs[:, 1])))


def choose() -> None:
    rows, vectors = _split("val")
    shares = (0.0, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 1.0)
    table(
        ["Image share", "Val"], ([x, _accuracy(rows, ref_similarity(*vectors, x))] for x in shares)
    )


def report() -> None:
    rows, vectors = _split("test")
    captions = [text for row in rows for text in row["captions"]]
    grams = score_captions(
        captions, [row["references"] for row in rows], np.arange(len(captions)) // 2
    )
    scores = {name: grams.per_image()[name] for name in ("bleu_4", "cider")}
    scores |= {"similarity": similarity(*vectors[:2]), "ref_similarity": ref_similarity(*vectors)}
    table(
        ["Score", "Agrees with people"], ([f"`{k}`", _accuracy(rows, v)] for k, v in scores.items())
    )


if __name__ == "__main__":
    main(choose, report)
