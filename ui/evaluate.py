"""The Evaluate tab: uploaded captions against uploaded references."""

import gradio as gr

import dmsm

from .events import PRIVATE, action


def _evaluate(predictions: str | None, references: str | None, other: str | None) -> str:
    if not (predictions and references):
        raise dmsm.DmsmError("Add a file of predictions and a file of references.")
    return dmsm.report_html(dmsm.evaluate_captions(predictions, references, against=other))


def evaluate_tab() -> None:
    gr.Markdown(
        "Score captions by BLEU, ROUGE-L and CIDEr. CSV, JSONL, COCO and Karpathy files work."
    )
    with gr.Row():
        files = [
            gr.File(label=label, height=140, elem_id=name)
            for name, label in (
                ("predictions", "Predictions"),
                ("references", "References"),
                ("other", "Another system (optional)"),
            )
        ]
    button = gr.Button("Score", variant="primary")
    button.click(action(_evaluate), files, gr.HTML(elem_id="report", min_height=80), **PRIVATE)
