"""Caption quality, judged by references. `fit` writes the reranker's default weights from val."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

import dmsm
from benchmarks.harness import DATA, FLOWERS_RUN, WORK, main, table
from dmsm.captioning import reranker
from dmsm.captioning.candidates import read_candidates
from dmsm.captioning.captioner import SAMPLES, Pool
from dmsm.captioning.generator import Generator
from dmsm.captioning.outputs import Captioned
from dmsm.captioning.refit import fit_pools
from dmsm.data.photos import read_photo_pairs
from dmsm.files import write_text
from dmsm.metrics.captions import paired_bootstrap, score_captions
from dmsm.runtime.streams import parallel

BANK = DATA / "coco-captions.txt"
SIZES = {
    ("pascal", "val"): 200,
    ("pascal", "test"): 500,
    ("flowers", "val"): 60,
    ("flowers", "test"): 200,
}
PROMPTS = (
    "Provide a one-sentence caption for the provided image.",
    "Write a one-sentence caption for this image.",
    "Write a short caption for this image.",
    "Describe the image in a few words.",
    "Caption this photo in ten words or fewer.",
)


def _photos(name: str, split: str, count: int) -> dict[Path, list[str]]:
    """Evenly spaced photos of a split, with their references."""
    pairs = read_photo_pairs(DATA / name)
    pairs = pairs.subset(np.array(pairs.splits) == split)
    found: dict[Path, list[str]] = {photo: [] for photo in sorted(pairs.photos)}
    for at, text in zip(pairs.owner, pairs.captions, strict=True):
        found[pairs.photos[at]].append(text)
    items = list(found.items())
    return dict(items[at] for at in np.linspace(0, len(items) - 1, count).astype(int))


@dataclass
class Sample:
    """Photos with their generated candidates, which are made once and serve every row."""

    references: dict[Path, list[str]]
    candidates: dict[str, list[dmsm.Candidate]]

    @classmethod
    def of(cls, name: str, split: str) -> "Sample":
        references, path = _photos(name, split, SIZES[name, split]), WORK / f"{name}-{split}.jsonl"
        if not path.exists():
            generator = Generator()
            made = parallel(lambda p: Captioned(p.name, generator(p, SAMPLES)), references)
            write_text(path, "".join(json.dumps(result.as_json()) + "\n" for result in made))
        return cls(references, read_candidates(path, [photo.name for photo in references]))

    def pools(self, model: Any = "siglip2", bank: Any = True) -> list[Pool]:
        (captioner := dmsm.Captioner(model, bank=bank, generator=None)).prepare()
        return list(parallel(lambda p: captioner.pool(p, self.candidates[p.name]), self.references))

    def fit(self, pools: Sequence[Pool], case: str) -> reranker.Weights:
        return fit_pools(pools, list(self.references.values()))[case]

    def score(self, pools: Sequence[Pool] | None, weights: Any = None) -> Any:
        """The reranker's choices, or without `pools` the greedy captions."""
        weights = reranker.read_weights(reranker.DEFAULT_WEIGHTS) | (weights or {})
        lists = [reranker.rerank(p.candidates, p.features, weights[p.case]) for p in pools or ()]
        chosen = [ranked[0].caption for ranked in lists or self.candidates.values()]
        return score_captions(chosen, list(self.references.values()))


def prompts() -> None:
    references, generator = _photos("pascal", "val", 60), Generator()
    seen = list(parallel(generator.look, references))

    def cider(prompt: str) -> Any:
        generator.request = prompt
        greedy = [
            made[0].caption for made in parallel(lambda photo: generator.write(photo, 0), seen)
        ]
        return score_captions(greedy, list(references.values())).total()["cider"]

    table(["Prompt", "Greedy CIDEr"], ([prompt, cider(prompt)] for prompt in PROMPTS))


def fit() -> None:
    pascal, flowers = Sample.of("pascal", "val"), Sample.of("flowers", "val")
    weights = {
        "alone": pascal.fit(pascal.pools(), "alone"),
        "bank": pascal.fit(pascal.pools(bank=BANK), "bank"),
        "own_bank": flowers.fit(flowers.pools(FLOWERS_RUN), "own_bank"),
    }
    reranker.write_weights(reranker.DEFAULT_WEIGHTS, weights)


def _rows(sample: Sample, systems: dict[str, Any]) -> Iterator[list[Any]]:
    base = next(iter(systems.values()))
    for name, scores in systems.items():
        total, gap = scores.total(), paired_bootstrap(scores, base, len(sample.references))["cider"]
        gain = "{:+.0%} ({:+.0%} to {:+.0%})".format(
            *(x / base.total()["cider"] for x in gap.values())
        )
        yield [name, total["cider"], "" if scores is base else gain, total["bleu_4"]]


_HEADER = ["CIDEr", "Gain (95% interval)", "BLEU-4"]


def pascal() -> None:
    test, val = Sample.of("pascal", "test"), Sample.of("pascal", "val")
    alone, banked = test.pools(), test.pools(bank=BANK)
    others = np.array(reranker.FEATURES) != "similarity"
    blind = val.fit(
        [replace(pool, features=pool.features * others) for pool in val.pools()], "alone"
    )
    systems = {
        "Greedy": test.score(None),
        "Reranked, refitted without the cosine": test.score(alone, {"alone": blind}),
        "Reranked": test.score(alone),
        "Reranked with the COCO bank": test.score(banked),
    }
    table(["Pascal test", *_HEADER], _rows(test, systems))


def flowers() -> None:
    test = Sample.of("flowers", "test")
    systems = {
        "Untrained default": test.score(test.pools()),
        "Trained run": test.score(test.pools(FLOWERS_RUN)),
    }
    table(["Flowers test", *_HEADER], _rows(test, systems))
    won = {}
    for sample, name in ((test, "flowers"), (Sample.of("pascal", "test"), "pascal")):
        weights = reranker.read_weights(reranker.DEFAULT_WEIGHTS)
        best = [
            reranker.rerank(p.candidates, p.features, weights[p.case])[0]
            for p in sample.pools(FLOWERS_RUN)
        ]
        won[name] = float(np.mean([candidate.source == "bank" for candidate in best]))
    table(["Photos", "Share that the flowers run captions from its bank"], won.items())


if __name__ == "__main__":
    main(prompts, fit, pascal, flowers)
