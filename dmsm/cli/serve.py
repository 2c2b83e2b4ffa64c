"""`ui`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import dmsm
from dmsm import DEFAULT_MODEL
from dmsm.cli.options import Index, Models


def ui(
    folder: Annotated[
        Path | None, Argument(help="Photos or documents. The default is samples.")
    ] = None,
    models: Models = None,
    index: Index = None,
    host: Annotated[str, Option(help="Beyond loopback it needs a password.")] = "127.0.0.1",
    port: Annotated[int | None, Option(help="The default is the first free from 7860.")] = None,
    password: Annotated[
        str | None, Option(envvar="DMSM_PASSWORD", help="For the user 'dmsm'.")
    ] = None,
    browser: Annotated[bool, Option("--open", help="Open it in your browser.")] = False,
) -> None:
    """Search, caption and evaluate in the browser.

    Example: dmsm ui ~/Pictures --model runs/mine
    """
    from dmsm.ui.server import serve

    serve(dmsm.Workspace(folder, models or [DEFAULT_MODEL], index), host, port, password, browser)
