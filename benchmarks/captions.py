"""Caption quality, judged by references. `fit` writes the reranker's default weights from val."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, cycle
from pathlib import Path
from typing import Any

import numpy as np

import dmsm
from benchmarks.harness import DATA, FLOWERS_RUN, WORK, main, table
from dmsm.captioning import reranker
from dmsm.captioning.captioner import SAMPLES, Pool
from dmsm.captioning.generator import Generator
from dmsm.captioning.refit import fit_pools
from dmsm.data.photos import read_photo_pairs
from dmsm.files import fingerprint, replacing
from dmsm.metrics.captions import paired_bootstrap, score_captions
from dmsm.runtime.streams import parallel

BANK = DATA / "coco-captions.txt"
SIZES = {
    ("pascal", "val"): 500,
    ("pascal", "test"): 500,
    ("flowers", "val"): 60,
    ("flowers", "test"): 200,
}
PROMPTS = (
    "Provide a one-sentence caption for the provided image, with colors.",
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


class Remembering(Generator):
    """Keeps what the eye saw of each photo, which is the same for every row."""

    def look(self, image: Any) -> np.ndarray:
        path = WORK / "seen" / f"{fingerprint(image, self._eye.fingerprint)}.npy"
        if not path.exists():
            with replacing(path) as draft:
                np.save(draft, super().look(image))
        return np.load(path)


class Sample:
    def __init__(self, name: str, split: str) -> None:
        self.references = _photos(name, split, SIZES[name, split])

    def pools(self, model: Any = "siglip2", bank: Any = True) -> list[Pool]:
        captioner = dmsm.Captioner(model, bank=bank)
        captioner.generator = Remembering()
        captioner.prepare()
        return list(parallel(captioner.pool, self.references))

    def fit_lists(self) -> reranker.Weights:
        """On stand-ins for other systems' lists: terse and wordy, with and without the bank."""
        generators = cycle([Remembering(requests=(PROMPTS[1], PROMPTS[1])), Remembering()])
        captioners = [dmsm.Captioner(bank=bank, generator=None) for bank in (False, BANK)]

        def both(job: tuple[Path, Generator]) -> list[Pool]:
            photo, generator = job
            written = generator.write(generator.read(photo), SAMPLES)
            return [captioner.pool(photo, written) for captioner in captioners]

        pairs = parallel(both, zip(self.references, generators, strict=False))
        references = [texts for texts in self.references.values() for _ in captioners]
        return fit_pools(list(chain.from_iterable(pairs)), references)["list"]

    def fit(self, pools: Sequence[Pool], case: str) -> reranker.Weights:
        return fit_pools(pools, list(self.references.values()))[case]

    def score(self, chosen: Iterable[dmsm.Candidate]) -> Any:
        return score_captions([c.caption for c in chosen], list(self.references.values()))


def _best(pools: Sequence[Pool], **weights: reranker.Weights) -> list[dmsm.Candidate]:
    weights = reranker.read_weights(reranker.DEFAULT_WEIGHTS) | weights
    return [reranker.rerank(p.candidates, p.features, weights[p.case])[0] for p in pools]


def prompts() -> None:
    val = Sample("pascal", "val")

    def cider(prompt: str) -> Any:
        generator = Remembering(requests=(prompt, prompt))
        greedy = parallel(lambda p: generator.write(generator.read(p), 0)[0], val.references)
        return val.score(greedy).total()["cider"]

    table(["Prompt", "Greedy CIDEr"], ([prompt, cider(prompt)] for prompt in PROMPTS))


def fit() -> None:
    pascal, flowers = Sample("pascal", "val"), Sample("flowers", "val")
    weights = {
        "alone": pascal.fit(pascal.pools(), "alone"),
        "bank": pascal.fit(pascal.pools(bank=BANK), "bank"),
        "list": pascal.fit_lists(),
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
    test, val = Sample("pascal", "test"), Sample("pascal", "val")
    alone, banked = test.pools(), test.pools(bank=BANK)
    others = np.array(reranker.FEATURES) != "similarity"
    blind = val.fit(
        [replace(pool, features=pool.features * others) for pool in val.pools()], "alone"
    )
    systems = {
        "Greedy": test.score(pool.candidates[0] for pool in alone),
        "Reranked, refitted without the cosine": test.score(_best(alone, alone=blind)),
        "Reranked": test.score(_best(alone)),
        "Reranked with the COCO bank": test.score(_best(banked)),
    }
    table(["Pascal test", *_HEADER], _rows(test, systems))


def flowers() -> None:
    test = Sample("flowers", "test")
    plain, trained = _best(test.pools()), _best(test.pools(FLOWERS_RUN))
    systems = {"Untrained default": test.score(plain), "Trained run": test.score(trained)}
    table(["Flowers test", *_HEADER], _rows(test, systems))
    lent = {"flowers": trained, "pascal": _best(Sample("pascal", "test").pools(FLOWERS_RUN))}
    won = {name: np.mean([c.source == "bank" for c in best]) for name, best in lent.items()}
    table(["Photos", "Share that the flowers run captions from its bank"], won.items())


if __name__ == "__main__":
    main(prompts, fit, pascal, flowers)
