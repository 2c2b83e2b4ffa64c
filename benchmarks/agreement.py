"""How often each caption score prefers the caption that people preferred (Pascal-50S)."""

import json
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

import dmsm
from benchmarks.harness import DATA, main, table
from dmsm.index.store import Store
from dmsm.metrics.captions import score_captions
from dmsm.metrics.similarity import evidence, ref_similarity, similarity


def _split(name: str) -> tuple[list[Any], tuple[Any, Any, Any, Any]]:
    """The pairs, and both captions of each as the arguments of `ref_similarity`."""
    lines = (DATA / "pascal" / "preferences.jsonl").read_text("utf-8").splitlines()
    rows, model = [row for row in map(json.loads, lines) if row["split"] == name], dmsm.load()
    twice = [row for row in rows for _ in range(2)]
    photos, _ = Store(model.image_encoder()).photos([DATA / "pascal" / r["image"] for r in twice])
    captions, references = (
        [t for r in rows for t in r["captions"]],
        [r["references"] for r in twice],
    )
    return rows, (captions, photos, references, Store(model.text_encoder()).texts)


def _accuracy(rows: list[Any], scores: np.ndarray) -> float:
    """A tie counts as wrong."""
    pairs, preferred = scores.reshape(-1, 2), np.array([row["preferred"] for row in rows])
    return float(np.mean(np.where(preferred, pairs[:, 1] > pairs[:, 0], pairs[:, 0] > pairs[:, 1])))


def choose() -> None:
    """Logistic regression on the differences within val's pairs."""
    rows, arguments = _split("val")
    columns = evidence(*arguments)
    gaps, preferred = columns[1::2] - columns[::2], [row["preferred"] for row in rows]
    fitted = LogisticRegression(fit_intercept=False).fit(gaps / gaps.std(0), preferred)
    weights = fitted.coef_[0] / gaps.std(0)
    table(
        ["Weights", "Val"],
        [[(weights / weights.sum()).round(2), _accuracy(rows, columns @ weights)]],
    )


def report() -> None:
    rows, (captions, photos, references, encode) = _split("test")
    grams = score_captions(captions, references[::2], np.arange(len(captions)) // 2).per_image()
    scores = {name: grams[name] for name in ("bleu_4", "cider")}
    scores["similarity"] = similarity(captions, photos, encode)
    scores["ref_similarity"] = ref_similarity(captions, photos, references, encode)
    table(
        ["Score", "Agrees with people"], ([f"`{k}`", _accuracy(rows, v)] for k, v in scores.items())
    )


if __name__ == "__main__":
    main(choose, report)
