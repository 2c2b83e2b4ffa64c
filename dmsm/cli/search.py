"""`index`, `search`, `embed` and `recommend`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import dmsm
from dmsm import DEFAULT_MODEL
from dmsm.cli import options
from dmsm.cli.options import Count, Index, Json, Model, Ray
from dmsm.files import replacing
from dmsm.printing import print_json, print_scored
from dmsm.progress import report_skipped, say

Collection = Annotated[Path, Argument(help="A photo folder, or documents for a text model.")]


def _print_hits(hits: "list[dmsm.Hit]", as_json: bool) -> None:
    if as_json:
        print_json([hit.as_json() for hit in hits])
    else:
        print_scored((hit.score, f"{hit.id}  {(hit.text or '')[:200]}".rstrip()) for hit in hits)


def index(
    path: Collection,
    model: Model = DEFAULT_MODEL,
    index: Index = None,
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """Embed what is new or changed, ready for searching.

    Example: dmsm index ~/Pictures
    """
    report = dmsm.open_index(path, model, index).refresh(ray)
    report_skipped(report.skipped)
    if as_json:
        skipped = [{"id": name, "reason": reason} for name, reason in report.skipped.items()]
        print_json(vars(report) | {"skipped": skipped})
    else:
        print(
            f"{report.total:,} in the index: {report.added:,} added, {report.reused:,} reused. "
            f"{report.removed:,} removed, {len(report.skipped):,} skipped."
        )


def search(
    path: Collection,
    query: Annotated[str | None, Argument(help="What to look for, in words.")] = None,
    like: Annotated[Path | None, Option(metavar="IMAGE", help="Find photos like this one.")] = None,
    k: Count = 10,
    model: Model = DEFAULT_MODEL,
    index: Index = None,
    no_refresh: Annotated[bool, Option("--no-refresh", help="Use the index as it is.")] = False,
    paths: Annotated[bool, Option("--paths", help="Print bare paths, for a pipe.")] = False,
    null: Annotated[bool, Option("-0", help="As --paths, for xargs -0.")] = False,
    as_json: Json = False,
) -> None:
    """Search a folder by words or by a photo, best first.

    Example: dmsm search ~/Pictures "a dog on a beach" -k 5
    """
    loaded = dmsm.load(model)
    hits = dmsm.search(
        path, query, like=like, k=k, model=loaded, index=index, refresh=not no_refresh
    )
    if not hits:
        say(f"{path} holds nothing to search.")
    elif query and not like and not loaded.matches(query, hits[0].score):
        say("Nothing seems to match. These are only the closest.")
    if paths or null:
        names = (str(path / hit.id) if loaded.kind == "photos" else hit.id for hit in hits)
        sys.stdout.writelines(name + ("\0" if null else "\n") for name in names)
    else:
        _print_hits(hits, as_json)


def embed(
    path: Annotated[Path, Argument(help="A photo folder, or a .txt with one text a line.")],
    output: Annotated[Path, Option("-o", "--output", help="The .npz file to write.")],
    model: Model = DEFAULT_MODEL,
    side: Annotated[Literal["query", "document"], Option(help="For a text model.")] = "document",
) -> None:
    """Write "ids" and unit "vectors" for use elsewhere.

    Example: dmsm embed ~/Pictures -o vectors.npz
    """
    import numpy as np

    options.check_output(output, ".npz")
    ids, vectors = dmsm.embed(path, model, side)
    with replacing(output) as draft, draft.open("wb") as file:
        np.savez(file, ids=ids, vectors=vectors)
    say(f"Wrote {len(ids):,} vectors to {output}.")


def recommend(
    model: Annotated[str, Option(help="A folder written by training model=mvdssm.")],
    more: Annotated[list[str] | None, Argument(metavar="[ITEM]...", hidden=True)] = None,
    user: Annotated[str | None, Option(metavar="ID", help="A user in the training data.")] = None,
    liked: Annotated[list[str] | None, Option(metavar="ITEM...", help="Oldest first.")] = None,
    domain: Annotated[str | None, Option(help="Only items of this domain.")] = None,
    k: Count = 10,
    as_json: Json = False,
) -> None:
    """Recommend items to a known user, or from a few liked ones.

    Example: dmsm recommend --model runs/shop --liked 17 42 --domain books
    """
    _print_hits(dmsm.recommend(model, user, [*(liked or []), *(more or [])], domain, k), as_json)
