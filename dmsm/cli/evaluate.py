"""`eval captions` and `eval retrieval`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import dmsm
from dmsm import DEFAULT_MODEL
from dmsm.cli import options
from dmsm.cli.options import Json, Model, Models, References
from dmsm.printing import print_json, print_metrics

app = Typer(
    help="Score captions, or a model's retrieval.\n\nExample: dmsm eval retrieval pairs.csv"
)


@app.command()
def captions(
    predictions: Annotated[Path, Argument(help="One caption for each image.")],
    references: References = None,
    images: Annotated[Path | None, Option(help="The photos' folder, for similarity.")] = None,
    model: Model = DEFAULT_MODEL,
    against: Annotated[Path | None, Option(help="Another system's captions to compare.")] = None,
    meteor: Annotated[bool, Option("--meteor", help="Needs Java and the meteor extra.")] = False,
    per_image: Annotated[Path | None, Option(help="Write each image's scores as CSV.")] = None,
    report: Annotated[Path | None, Option(help="Write the worst and best as HTML.")] = None,
    as_json: Json = False,
) -> None:
    """BLEU, ROUGE-L, CIDEr-D and image-aware similarity.

    Example: dmsm eval captions captions.jsonl --references references.json
    """
    options.check_output(per_image, ".csv", predictions, references, against)
    options.check_output(report, ".html")
    evaluation = dmsm.evaluate_captions(
        predictions, references, images=images, model=model, against=against, meteor=meteor
    )
    if per_image:
        evaluation.write_csv(per_image)
    if report:
        from dmsm.evaluation.report import write_report

        write_report(evaluation, report)
    summary = evaluation.summary()
    if as_json:
        print_json(summary)
    elif gaps := summary.pop("comparison", None):
        titles = {"difference": "difference", "low": "95% from", "high": "to"}
        columns = {title: {m: gap[key] for m, gap in gaps.items()} for key, title in titles.items()}
        print_metrics({predictions.name: summary, **columns})
    else:
        print_metrics({"": summary})


@app.command()
def retrieval(
    data: Annotated[Path, Argument(help="Data as for training, or a BEIR folder.")],
    models: Models = None,
    split: Annotated[str, Option(help="train, val, test or all.")] = "test",
    as_json: Json = False,
) -> None:
    """Recall, MRR and nDCG, for one model or several side by side.

    Example: dmsm eval retrieval photos/captions.csv --model siglip2 --model runs/mine
    """
    scores = dmsm.evaluate_retrieval(data, models or [DEFAULT_MODEL], split)
    if as_json:
        print_json(scores if len(scores) > 1 else next(iter(scores.values())))
    else:
        print_metrics(scores)
