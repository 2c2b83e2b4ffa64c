"""What every action of the app shares: progress, clear errors, and text that stays text."""

import functools
import hashlib
import threading
from collections.abc import Callable, Sequence
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr

import dmsm

PRIVATE: dict[str, Any] = {"api_visibility": "private"}  # the page's own; `api.py` has the others


def action(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def run(*arguments: Any, **named: Any) -> Any:
        progress = gr.Progress()
        try:
            with dmsm.listening(lambda text, done: progress(done, text)):
                return function(*arguments, **named)
        except dmsm.REPORTED as error:
            raise gr.Error(escape(dmsm.explain(error)), print_exception=False) from None

    return run


def printable(text: str) -> str:
    """A file's name may hold bytes that are no text, which a page cannot be sent."""
    return text.encode(errors="replace").decode()


def note(text: str) -> str:
    return f'<p class="note">{escape(printable(text))}</p>' if text else ""


class Thumbnails:
    """The only files that the app makes for serving."""

    def __init__(self, workspace: dmsm.Workspace, folder: Path) -> None:
        self._workspace, self.folder, self._lock = workspace, folder, threading.Lock()

    def __call__(self, photos: Sequence[Path], size: int = 384) -> list[str | None]:
        paths: list[str | None] = []
        for jpeg in self._workspace.thumbnails(photos, size):
            path = self.folder / f"{hashlib.sha256(jpeg or b'').hexdigest()[:32]}.jpg"
            with self._lock:
                if jpeg and not path.exists():
                    path.write_bytes(jpeg)
            paths.append(str(path) if jpeg else None)
        return paths


def model_choice(workspace: dmsm.Workspace) -> gr.Dropdown:
    names = workspace.names
    return gr.Dropdown(names, value=names[0], label="Model", filterable=False, min_width=140)
