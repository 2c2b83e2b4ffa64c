"""The `dmsm` command. Each subcommand is a few lines over a function of the Python API."""

import io
import sys

import typer

from dmsm.cli import captions, evaluate, search, serve
from dmsm.errors import one_line_errors

app = typer.Typer(
    help="Search photos in words, caption them, and score captions.\n\n"
    "To train a model of your own: python -m dmsm.train --help",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    *(search.index, search.search, search.embed, search.recommend),
    *(captions.rank, captions.caption, captions.refit, serve.ui),
):
    app.command()(command)
app.add_typer(evaluate.app, name="eval")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file's name need not be valid text
        sys.stdout.reconfigure(errors="surrogateescape")
    with one_line_errors():
        try:
            sys.exit(app(sys.argv[1:] or ["--help"], prog_name="dmsm", standalone_mode=False))
        except typer.TyperException as error:
            print(f"Error: {error.format_message()} See --help.", file=sys.stderr)
            sys.exit(2)
