"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from dmsm.errors import DmsmError

Model = Annotated[str, Option("--model", help="siglip2, or a folder written by training.")]
Models = Annotated[list[str] | None, Option("--model", help="As elsewhere; repeat it for several.")]
Index = Annotated[Path | None, Option(help="Folder for the index. The default is your cache.")]
Json = Annotated[bool, Option("--json", help="Print only JSON.")]
Count = Annotated[int, Option("-k", help="How many results.")]
Ray = Annotated[
    str | None, Option(metavar="ADDRESS", help="Use a Ray cluster; 'local' starts one.")
]
Candidates = Annotated[Path | None, Option(help="Your own candidates: one a line, or by image.")]
References = Annotated[Path | None, Option(help="Reference captions to score against.")]
Bank = Annotated[Path | None, Option(help="Captions to borrow from. A trained model has its own.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace text that is already there.")]


def check_output(output: Path | None, suffix: str, *inputs: Path | None) -> None:
    """Refuse, before the work, a name that could only be a slip."""
    if output is None:
        return
    if output.suffix.lower() != suffix:
        raise DmsmError(f"The name {output} must end in {suffix}.")
    if output.exists() and any(path and path.exists() and output.samefile(path) for path in inputs):
        raise DmsmError(f"{output} is one of the inputs. Name another file to write.")
