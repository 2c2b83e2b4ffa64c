"""The papers' claims, over three seeds."""

import os
import random
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import dmsm
from benchmarks import text_baselines
from benchmarks.harness import DATA, WORK, main, table
from benchmarks.text_baselines import Encode
from dmsm.data.interactions import read_interactions
from dmsm.data.tables import write_csv
from dmsm.data.texts import TextPairs, read_text_pairs
from dmsm.evaluation.texts import bm25_metrics, ranking
from dmsm.evaluation.views import Protocol
from dmsm.metrics.retrieval import cosines, text_metrics
from dmsm.train.config import compose
from dmsm.train.loop import fit
from dmsm.train.run import make_task
from dmsm.train.task import in_batches
from towers.hashing import trigrams

SEEDS = (0, 1, 2)
WORD_LISTS = ("american-english", "american-english-insane")  # Debian's wamerican packages
# The papers' towers, shared between the sides and under the tuned loss, so that only they differ.
EVEN = "recipe=paper shared=true train.negatives=null train.reverse=0.5 train.epochs=2"
TOWERS = {
    "DSSM as published": "model=dssm recipe=paper train.epochs=2",
    "Bag of trigrams": f"model=dssm {EVEN}",
    "Convolution, max": f"model=cdssm {EVEN} text.width=96",
    "Convolution, mean": f"model=cdssm {EVEN} text.width=96 text.pooling=mean",
    "Two convolutions, max": f"model=cdssm {EVEN} text.width=96 text.depth=2",
    "LSTM, last state": f"model=rdssm {EVEN} text.width=96",
}
COLUMNS = ["nDCG@1", "nDCG@10", "Recall@10", "Recall@10, a typo in each query"]


def trained(arguments: str, path: Path, seed: int) -> Any:
    task = make_task(
        compose([*arguments.split(), "train.min_steps=0", f"data.path={path}", f"seed={seed}"])
    )
    with tempfile.TemporaryDirectory() as scratch:
        fit(task, Path(scratch))
    return task


def spread(runs: Sequence[Sequence[float]]) -> list[str]:
    """Each column's mean and standard deviation over seeds."""
    return [
        f"{np.mean(x):.3f}" + f" ±{np.std(x):.3f}" * (len(x) > 1) for x in zip(*runs, strict=True)
    ]


def _part(name: str, split: str) -> TextPairs:
    pairs = read_text_pairs(DATA / f"{name}.csv")
    return pairs.subset(np.array(pairs.splits) == split)


def _with_typos(pairs: TextPairs) -> TextPairs:
    """One letter of each query's longest word is dropped, doubled or swapped with the next."""
    chance = random.Random(0)

    def slip(query: str) -> str:
        word = max(query.split(), key=len)
        at = chance.randrange(max(len(word) - 1, 1))
        pair = word[at : at + 2]
        wrong = chance.choice([pair[1:], pair[0] + pair, pair[::-1]])
        return query.replace(word, word[:at] + wrong + word[at + 2 :], 1)

    return replace(pairs, queries=list(map(slip, pairs.queries)))


def _columns(clean: dict[str, float], typos: dict[str, float]) -> list[float]:
    return [clean["ndcg@1"], clean["ndcg@10"], clean["recall@10"], typos["recall@10"]]


def _score(test: TextPairs, queries: Encode, documents: Encode | None = None) -> list[float]:
    vectors = (documents or queries)(test.documents)
    both = (cosines(queries(pairs.queries), vectors) for pairs in (test, _with_typos(test)))
    return _columns(*(text_metrics(ranking(scorer, test)) for scorer in both))


def _encoders(task: Any) -> list[Encode]:
    def encoder(tower: Any) -> Encode:
        return lambda texts: in_batches(
            lambda rows: tower(task.hasher(texts[i] for i in rows)), len(texts)
        )

    return [encoder(tower) for tower in task.towers.values()]


def towers() -> None:
    test, path = _part("paraphrases", "test"), DATA / "paraphrases.csv"
    rows = (
        [name, *spread([_score(test, *_encoders(trained(setting, path, seed))) for seed in SEEDS])]
        for name, setting in TOWERS.items()
    )
    table(["Paraphrases", *COLUMNS], rows)


def baselines() -> None:
    def rows(name: str) -> Iterator[list[str]]:
        test, train = _part(name, "test"), _part(name, "train")
        answers: list[list[str]] = [[document] for document in train.documents]
        for query, document in train.pairs:  # a topic model's document: a text with its queries
            answers[document].append(train.queries[query])
        texts = list(map(" ".join, answers))
        yield ["BM25", *spread([_columns(bm25_metrics(test), bm25_metrics(_with_typos(test)))])]
        b = text_baselines
        for label, make in {
            "LSA": b.lsa,
            "PLSA": b.plsa,
            "LDA": b.lda,
            "Auto-encoder": b.autoencoder,
        }.items():
            yield [label, *spread([_score(test, make(texts, seed)) for seed in SEEDS])]
        yield ["MiniLM", *spread([_score(test, b.minilm())])]
        model = dmsm.load(WORK / f"{name}-dssm")  # from `benchmarks.training`
        yield ["`model=dssm`, towers alone", *spread([_score(test, model.encode_text)])]

    for name in ("paraphrases", "squad"):
        table([name.capitalize(), *COLUMNS], rows(name))


def views() -> None:
    """A single view is the same model, trained on one domain's items and interactions alone."""
    data = read_interactions(DATA / "amazon")
    for number, domain in enumerate(data.domains):
        inside = data.domain_of == number
        items = (
            [data.items[i], domain, data.titles[i], data.categories[i]]
            for i in np.flatnonzero(inside)
        )
        log = (
            [user, data.items[i]]
            for user, h in zip(data.users, data.histories, strict=True)
            for i in h[inside[h]]
        )
        write_csv(WORK / domain / "items.csv", ("item", "domain", "title", "category"), items)
        write_csv(WORK / domain / "interactions.csv", ("user", "item"), log)

    def mrr(path: Path, seed: int) -> list[float]:
        task = trained("model=mvdssm train.epochs=1 text.width=128", path, seed)
        found = Protocol(task.data, task.users["test"]).score(task.scorer(), catalogue=False)
        return [cell["mrr"] for cells in found.values() for cell in cells.values()]

    folders = {
        "Single view": [WORK / domain for domain in data.domains],
        "Multi-view": [DATA / "amazon"],
    }
    table(
        ["MRR", *(f"{domain}, {cell}" for domain in data.domains for cell in ("known", "new"))],
        (
            [name, *spread([[x for path in paths for x in mrr(path, seed)] for seed in SEEDS])]
            for name, paths in folders.items()
        ),
    )


def collisions() -> None:
    def row(name: str) -> list[str]:
        lines = Path(os.environ.get("DMSM_WORDS", "/usr/share/dict"), name).read_text("utf-8")
        words = {word for word in lines.lower().split() if word.isalpha()}
        bags = Counter(tuple(sorted(trigrams(word))) for word in words)
        counts = len(words), len({gram for bag in bags for gram in bag}), len(words) - len(bags)
        return [f"`{name}`", *(f"{count:,}" for count in counts)]

    table(["Word list", "Words", "Trigrams", "Collisions"], map(row, WORD_LISTS))


if __name__ == "__main__":
    main(towers, baselines, views, collisions)
