"""The Captions tab: a photo's generated and typed captions, ranked, with the reasons."""

from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr

import dmsm

from .events import PRIVATE, Thumbnails, action, model_choice, note

REASONS = {
    "similarity": "fits the photo",
    "likelihood": "likelihood",
    "length": "length",
    "shortness": "says enough",
    "consensus": "agrees with the others",
    "bank_consensus": "agrees with the bank",
    "joint_consensus": "agrees with both",
    "borrowed": "borrowed",
}
SOURCES = {
    "user": "yours",
    "bank": "from the bank",
    "generator": "generated",
    "splice": "made from parts of others",
}


def _ranking(candidates: Sequence[dmsm.Candidate]) -> str:
    items = []
    for candidate in candidates:
        tag = "the generator's first choice" if candidate.greedy else SOURCES[candidate.source]
        reasons = (
            [f"cosine {candidate.similarity:.3f}"] if candidate.why else ["cosine with the photo"]
        )
        reasons += [
            f"{REASONS[k]} {part:+.2f}" for k, part in candidate.why.items() if abs(part) >= 0.005
        ]
        items.append(
            f'<li><b class="score">{candidate.score:.3f}</b><div>{escape(candidate.caption)} '
            f'<span class="tag {"first" * candidate.greedy}">{tag}</span>'
            f"<small>{' · '.join(reasons)}</small></div></li>"
        )
    return f'<ol class="ranking">{"".join(items)}</ol>'


def captions_tab(
    workspace: dmsm.Workspace,
    thumbnails: Thumbnails,
    tabs: gr.Tabs,
    from_search: tuple[gr.Button, gr.State, gr.Dropdown],
) -> None:
    with gr.Row():
        with gr.Column(scale=2):
            image = gr.Image(
                label="Photo",
                type="filepath",
                image_mode=None,
                sources=["upload"],
                buttons=[],
                height=300,
                elem_id="photo",
            )
            own = gr.Textbox("", label="Your own captions", placeholder="One a line", lines=3)
            model = model_choice(workspace)
            with gr.Row():
                generate = gr.Button("Generate and rank", variant="primary")
                rank = gr.Button("Rank only mine")
        with gr.Column(scale=3):
            ranking = gr.HTML(
                note("Add a photo to see its captions."), elem_id="ranking", min_height=120
            )
    original = gr.State(None)  # the page shows a thumbnail; the models see the file itself

    def take(file: str | Path) -> tuple[str, str, str]:
        if not (shown := thumbnails([Path(file)], 768)[0]):
            raise dmsm.DmsmError("That file cannot be read as a photo.")
        return str(file), shown, ""

    def receive(upload: dict[str, str]) -> tuple[str, str, str]:
        if not (file := Path(upload["path"]).resolve()).is_relative_to(thumbnails.folder.resolve()):
            raise dmsm.DmsmError("Only uploaded photos can be captioned.")
        return take(file)

    def run(file: str | None, typed: str, name: str, generating: bool) -> str:
        if not file:
            raise dmsm.DmsmError("Add a photo first.")
        lines = [line.strip() for line in typed.splitlines() if line.strip()]
        if generating:
            return _ranking(workspace.captioner(name)(file, lines))
        return _ranking(dmsm.rank(file, lines, workspace.model(name)))

    def arrive(photo: str, name: str) -> list[Any]:
        return [*take(workspace.photo(name, photo)), name, gr.Tabs(selected="captions")]

    taken, wiring = (
        [original, image, ranking],
        {"inputs": [original, own, model], "outputs": ranking, **PRIVATE},
    )
    generating = action(lambda file, typed, name: run(file, typed, name, True))
    # Left to itself, Gradio would open the upload and fail on a bad one without saying why.
    image.upload(action(receive), image, taken, preprocess=False, **PRIVATE).failure(
        lambda: (None, None, ""), None, taken, **PRIVATE
    )
    image.clear(lambda: (None, ""), None, [original, ranking], **PRIVATE)
    generate.click(generating, **wiring)
    rank.click(action(lambda file, typed, name: run(file, typed, name, False)), **wiring)
    button, *chosen = from_search
    button.click(action(arrive), chosen, [*taken, model, tabs], **PRIVATE).success(
        generating, **wiring
    )
