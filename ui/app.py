"""The page: which tabs there are for which kind of model."""

from html import escape
from pathlib import Path

import gradio as gr

import dmsm

from .api import add_api
from .captions import captions_tab
from .evaluate import evaluate_tab
from .events import Thumbnails, printable
from .lists import documents_tab, recommend_tab
from .search import search_tab

THEME = gr.themes.Base(
    primary_hue="indigo", font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"]
)
USERS_AT_ONCE = 8  # for each action; more wait their turn
SWEEP_SECONDS = 3600  # uploads and thumbnails are deleted after this long


def build(workspace: dmsm.Workspace, served: Path) -> gr.Blocks:
    """`served` is Gradio's temporary folder."""
    sweep = SWEEP_SECONDS, SWEEP_SECONDS
    with gr.Blocks(title="dmsm", analytics_enabled=False, delete_cache=sweep) as app:
        about = "recommendations" if workspace.kind == "views" else printable(workspace.path.name)
        gr.HTML(f"<h1>dmsm <small>{escape(about)}</small></h1>", padding=False, elem_id="title")
        if workspace.kind == "text":
            documents_tab(workspace, app)
        elif workspace.kind == "views":
            recommend_tab(workspace, app)
        else:
            thumbnails = Thumbnails(workspace, served)
            with gr.Tabs() as tabs:
                with gr.Tab("Search", id="search"):
                    from_search = search_tab(workspace, thumbnails, app)
                with gr.Tab("Captions", id="captions"):
                    captions_tab(workspace, thumbnails, tabs, from_search)
                with gr.Tab("Evaluate", id="evaluate"):
                    evaluate_tab()
        add_api(workspace)
    return app.queue(default_concurrency_limit=USERS_AT_ONCE)
