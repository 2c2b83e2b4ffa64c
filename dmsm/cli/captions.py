"""`rank`, `caption` and `refit`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import dmsm
from dmsm import DEFAULT_MODEL
from dmsm.cli import options
from dmsm.cli.options import (
    Bank,
    Candidates,
    Json,
    Model,
    Overwrite,
    Ray,
    References,
)
from dmsm.errors import DmsmError
from dmsm.printing import print_json, print_metrics, print_scored, visible
from dmsm.progress import say

Samples = Annotated[
    int | None,
    Option("-n", help="Samples beside the greedy caption: 16, or none with --candidates."),
]
GeneratorName = Annotated[str | None, Option("--generator", help="Another SmolVLM checkpoint.")]
NoBank = Annotated[bool, Option("--no-bank", help="Leave out a trained model's own captions.")]


def _captioner(
    model: str, candidates: Path | None, samples: int | None, generator: str | None, **rest: Any
) -> "dmsm.Captioner":
    if samples is not None:
        rest["samples"] = samples
    if generator or (candidates and not samples):
        rest["generator"] = generator
    return dmsm.Captioner(model, **rest)


def rank(
    image: Path,
    captions: Annotated[list[str] | None, Argument(metavar="[CAPTION]...")] = None,
    candidates: Candidates = None,
    model: Model = DEFAULT_MODEL,
    as_json: Json = False,
) -> None:
    """Rank captions by how well they fit a photo.

    Example: dmsm rank cat.jpg "a sleeping cat" "a red bus"
    """
    from dmsm.captioning.candidates import read_candidates

    name = image.absolute().as_posix()
    listed = read_candidates(candidates, [name])[name] if candidates else []
    ranked = dmsm.rank(image, [*(captions or []), *(c.caption for c in listed)], model)
    if as_json:
        print_json([{"caption": c.caption, "score": c.score} for c in ranked])
    else:
        print_scored((c.score, c.caption) for c in ranked)


def caption(
    path: Annotated[Path, Argument(help="A photo, or a folder of them.")],
    output: Annotated[
        Path | None, Option("-o", "--output", help=".jsonl, .json (COCO) or .csv")
    ] = None,
    sidecars: Annotated[bool, Option("--sidecars", help="Write a .txt beside each photo.")] = False,
    overwrite: Overwrite = False,
    model: Model = DEFAULT_MODEL,
    bank: Bank = None,
    no_bank: NoBank = False,
    candidates: Candidates = None,
    samples: Samples = None,
    generator: GeneratorName = None,
    no_rerank: Annotated[bool, Option("--no-rerank", help="Give the greedy caption.")] = False,
    weights: Annotated[Path | None, Option(help="Reranker weights from `dmsm refit`.")] = None,
    references: References = None,
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """Generate captions and pick the best. A stopped run resumes.

    Example: dmsm caption ~/Pictures -o captions.jsonl
    """
    from dmsm.data.captions import read_captions

    if references:  # so that a mistake in it shows before the long work
        read_captions(references)
    choices = {"bank": bank or not no_bank, "rerank": not no_rerank, "weights": weights}
    captioner = _captioner(model, candidates, samples, generator, **choices)
    results = dmsm.caption(
        path,
        captioner,
        candidates=candidates,
        output=output,
        sidecars=sidecars,
        overwrite=overwrite,
        ray=ray,
    )
    if output or sidecars:
        say(f"{len(results):,} captions are in {output or 'files beside the photos'}.")
    elif not as_json:
        for result in results:
            print(
                visible(result.caption if path.is_file() else f"{result.image}: {result.caption}")
            )
    if references:
        summary = dmsm.evaluate_captions(
            {r.image: r.caption for r in results}, references
        ).summary()
        print_json(summary) if as_json else print_metrics({"": summary})
    elif as_json:
        print_json([result.as_json() for result in results])


def refit(
    data: Annotated[Path, Argument(help="Captioned photos, as for training.")],
    output: Annotated[Path, Option("-o", "--output", help="The .json file to write.")],
    overwrite: Overwrite = False,
    model: Model = DEFAULT_MODEL,
    bank: Bank = None,
    no_bank: NoBank = False,
    candidates: Candidates = None,
    samples: Samples = None,
    generator: GeneratorName = None,
) -> None:
    """Fit the reranker to your own captions, for `caption --weights`.

    Example: dmsm refit photos/captions.csv -o weights.json
    """
    from dmsm.captioning.reranker import write_weights

    options.check_output(output, ".json", data, bank, candidates)
    if output.exists() and not overwrite:
        raise DmsmError(f"{output} exists. Name another file, or add --overwrite.")
    captioner = _captioner(model, candidates, samples, generator, bank=bank or not no_bank)
    write_weights(output, weights := dmsm.refit(data, captioner, candidates))
    print_metrics(weights)
