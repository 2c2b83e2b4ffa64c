"""The app's actions for `gradio_client`. They answer with the JSON that the commands print."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import gradio as gr

import dmsm

from .events import action, printable

Rows = list[dict[str, Any]]


def _rows(hits: list[dmsm.Hit]) -> Rows:
    return [hit.as_json() | {"id": printable(hit.id)} for hit in hits]


def add_api(workspace: dmsm.Workspace) -> None:
    first = workspace.names[0]

    def search(query: str, k: int = 10, model: str = first) -> Rows:
        return _rows(workspace.search(model, query, k))

    def similar(photo: str, k: int = 10, model: str = first) -> Rows:
        return _rows(workspace.search(model, "", k, like=photo))

    def recommend(
        user: str | None = None,
        liked: list[str] | None = None,
        domain: str | None = None,
        k: int = 10,
        model: str = first,
    ) -> Rows:
        return _rows(dmsm.recommend(workspace.model(model), user, liked or (), domain, k))

    def rank(image: str, captions: list[str], model: str = first) -> Rows:
        ranked = dmsm.rank(image, captions or [], workspace.model(model))
        return [{"caption": candidate.caption, "score": candidate.score} for candidate in ranked]

    def caption(image: str, captions: list[str] | None = None, model: str = first) -> Rows:
        return list(map(asdict, workspace.captioner(model)(image, captions or ())))

    def evaluate(predictions: str, references: str) -> dict[str, Any]:
        return dmsm.evaluate_captions(predictions, references).summary()

    plain: dict[str, list[Callable[..., Any]]] = {
        "photos": [search, similar],
        "text": [search],
        "views": [recommend],
    }
    for function in plain[workspace.kind]:
        gr.api(action(function), api_name=function.__name__)
    if workspace.kind == "photos":  # a file goes through a component, which checks where it is
        with gr.Row(visible=False):
            files, texts, name = (gr.File(), gr.File()), gr.JSON(), gr.Textbox(first)
            trigger, answer = gr.Button(), gr.JSON()
        trigger.click(action(rank), [files[0], texts, name], answer, api_name="rank")
        trigger.click(action(caption), [files[0], texts, name], answer, api_name="caption")
        trigger.click(action(evaluate), list(files), answer, api_name="evaluate")
