"""The Search tab: words in, a gallery out, and a second model's beside it."""

from dataclasses import dataclass
from typing import Any

import gradio as gr

import dmsm

from .events import PRIVATE, Thumbnails, action, model_choice, note, printable

RESULTS = 24
NO_SECOND = "nothing"


@dataclass
class _Pane:
    column: gr.Column
    status: gr.HTML
    gallery: gr.Gallery
    ids: gr.State

    @classmethod
    def make(cls, name: str, visible: bool) -> "_Pane":
        with gr.Column(visible=visible, min_width=150) as column:
            status = gr.HTML(padding=False, elem_id=f"{name}-status")
            gallery = gr.Gallery(
                show_label=False,
                allow_preview=False,
                object_fit="cover",
                buttons=[],
                interactive=False,
                elem_id=name,
                elem_classes="results",
            )
        return cls(column, status, gallery, gr.State([]))

    @property
    def outputs(self) -> list[Any]:
        return [self.column, self.status, self.gallery, self.ids]


def search_tab(
    workspace: dmsm.Workspace, thumbnails: Thumbnails, app: gr.Blocks
) -> tuple[gr.Button, gr.State, gr.Dropdown]:
    """Returns what the Captions tab needs: its button here, the chosen photo's id, the model."""
    with gr.Row(equal_height=True):
        query = gr.Textbox(
            "",
            label="Search",
            elem_id="query",
            placeholder="Describe a photo",
            submit_btn="Search",
            scale=4,
            max_lines=1,
            min_width=280,
        )
        model = model_choice(workspace)
        second = gr.Dropdown(
            [NO_SECOND, *workspace.names],
            value=NO_SECOND,
            label="Compare with",
            filterable=False,
            min_width=140,
            visible=len(workspace.names) > 1,
        )
    with gr.Row(elem_classes="chips"):
        chips = [
            gr.Button(text, size="sm", scale=0, min_width=0) for text in workspace.suggestions()
        ]
    with gr.Row(visible=False, elem_id="chosen", variant="panel") as panel:
        preview = gr.Image(show_label=False, interactive=False, buttons=[], height=260, scale=2)
        with gr.Column(min_width=200):
            name = gr.HTML(padding=False)
            similar, captions = gr.Button("Similar photos"), gr.Button("Captions for this photo")
    with gr.Row():
        panes = _Pane.make("results", True), _Pane.make("compared", False)
    anyway = gr.Button("Show the closest photos anyway", visible=False)
    chosen = gr.State("")

    def fill(model: str, text: str, like: str | None, strict: bool) -> tuple[list[Any], bool]:
        report, labels = workspace.refresh(model), dict[str, str]()
        status = f"{model}: {report.total:,} photos"
        status += f", {len(report.skipped):,} unreadable" if report.skipped else ""
        if not (text.strip() or like):
            labels = {photo: photo for photo in workspace.browse(model, RESULTS)}
        elif hits := workspace.search(model, text, RESULTS, like):
            if strict and not like and not workspace.model(model).matches(text, hits[0].score):
                return [
                    gr.Column(visible=True),
                    note(f"{model}: nothing matches “{text}”."),
                    gr.Gallery([], visible=False),
                    [],
                ], True
            status += f". Nearest to {like}" if like else f". Best for “{text}”"
            labels = {hit.id: f"{hit.score:.2f} {hit.id}" for hit in hits}
        files = thumbnails([workspace.path / photo for photo in labels])
        shown = {photo: file for photo, file in zip(labels, files, strict=True) if file}
        gallery = gr.Gallery(
            [(file, printable(labels[photo])) for photo, file in shown.items()], visible=bool(shown)
        )
        return [gr.Column(visible=True), note(status + "."), gallery, list(shown)], False

    def show(
        text: str, first: str, other: str, like: str | None = None, strict: bool = True
    ) -> list[Any]:
        left, left_hid = fill(first, text, like, strict)
        right, right_hid = [gr.Column(visible=False), "", [], []], False
        if other != NO_SECOND:
            right, right_hid = fill(other, text, like, strict)
        return [*left, *right, gr.Button(visible=left_hid or right_hid), gr.Row(visible=False)]

    def choose(ids: list[str], event: gr.SelectData) -> list[Any]:
        photo = ids[event.index]
        return [
            photo,
            thumbnails([workspace.path / photo], 768)[0],
            note(photo),
            gr.Row(visible=True),
        ]

    inputs = [query, model, second]
    outputs = [*panes[0].outputs, *panes[1].outputs, anyway, panel]
    wiring = {
        "outputs": outputs,
        "show_progress_on": query,
        "trigger_mode": "always_last",
        **PRIVATE,
    }
    gr.on([app.load, query.submit, model.change, second.change], action(show), inputs, **wiring)
    anyway.click(action(lambda text, a, b: show(text, a, b, strict=False)), inputs, **wiring)
    similar.click(
        action(lambda a, b, photo: show("", a, b, photo)), [model, second, chosen], **wiring
    )
    for chip in chips:
        chip.click(lambda text: text, chip, query, **PRIVATE).then(action(show), inputs, **wiring)
    for pane in panes:
        pane.gallery.select(
            action(choose), pane.ids, [chosen, preview, name, panel], **PRIVATE
        ).then(None, js="() => window.scrollTo({top: 0, behavior: 'smooth'})", **PRIVATE)
    return captions, chosen, model
