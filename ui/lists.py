"""The app for models whose answers are text: document search and recommendation."""

from collections.abc import Sequence
from html import escape

import gradio as gr

import dmsm

from .events import PRIVATE, action, model_choice, note

RESULTS = 20
ANY_DOMAIN = "any"


def _listing(hits: Sequence[dmsm.Hit]) -> str:
    items = (
        f'<li><b class="score">{hit.score:.3f}</b><div>{escape((hit.text or "")[:600])}'
        f"<small>{escape(hit.id)}</small></div></li>"
        for hit in hits
    )
    return f'<ol class="ranking">{"".join(items)}</ol>' if hits else note("Nothing was found.")


def documents_tab(workspace: dmsm.Workspace, app: gr.Blocks) -> None:
    with gr.Row(equal_height=True):
        query = gr.Textbox(
            "", label="Search", elem_id="query", submit_btn="Search", scale=4, max_lines=1
        )
        model = model_choice(workspace)
    results = gr.HTML(elem_id="results", min_height=120)

    def show(text: str, name: str) -> str:
        if not text.strip():
            return note(
                f"{workspace.refresh(name).total:,} documents. Type a question or some words."
            )
        return _listing(workspace.search(name, text, RESULTS))

    gr.on([app.load, query.submit, model.change], action(show), [query, model], results, **PRIVATE)


def recommend_tab(workspace: dmsm.Workspace, app: gr.Blocks) -> None:
    with gr.Row(equal_height=True):
        user = gr.Textbox(workspace.suggestions()[0], label="A known user")
        liked = gr.Textbox("", label="Or liked items", placeholder="Ids, with commas between")
        domain = gr.Dropdown([ANY_DOMAIN, *workspace.domains()], value=ANY_DOMAIN, label="Domain")
        model = model_choice(workspace)
    button = gr.Button("Recommend", variant="primary")
    results = gr.HTML(elem_id="results", min_height=120)

    def show(who: str, items: str, within: str, name: str) -> str:
        ids = [item.strip() for item in items.split(",") if item.strip()]
        known, only = None if ids else who.strip() or None, None if within == ANY_DOMAIN else within
        return _listing(dmsm.recommend(workspace.model(name), known, ids, only, RESULTS))

    triggers = [app.load, button.click, user.submit, liked.submit, domain.change, model.change]
    gr.on(triggers, action(show), [user, liked, domain, model], results, **PRIVATE)
