"""An evaluation as one self-contained HTML page."""

import base64
from html import escape
from pathlib import Path

import numpy as np

from dmsm.data.images import thumbnail
from dmsm.errors import UnreadableImage, some
from dmsm.evaluation.captions import Evaluation
from dmsm.files import StrPath, write_text

SHOWN = 12  # at each end
LEFT_OUT = {"missing": "No prediction", "extra": "No reference", "without_photo": "No photo"}
PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Caption evaluation</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<body style="font-family: system-ui, sans-serif; max-width: 70rem; margin: auto; padding: 1rem">
<h1>Caption evaluation</h1>{}</body></html>
"""
STYLE = """<style>
.report table { border-collapse: collapse; font-variant-numeric: tabular-nums }
.report td, .report th { padding: .25rem .8rem; text-align: left; border-bottom: 1px solid #8884 }
.report .cards { display: grid; gap: 1rem; grid-template-columns: repeat(auto-fill, minmax(15rem, 1fr)) }
.report figure { margin: 0; padding: .7rem; border: 1px solid #8884; border-radius: .5rem; overflow-wrap: anywhere }
.report img { width: 100%; height: 11rem; object-fit: contain }
.report small, .report li { opacity: .75; font-size: .85em }
.report ul { margin: .3rem 0 0; padding-left: 1.1rem }
</style>"""  # noqa: E501


def _picture(photo: Path | None) -> str:
    try:
        data = base64.b64encode(thumbnail(photo, 320)).decode() if photo else None
    except UnreadableImage:
        data = None
    return f'<img alt="" src="data:image/jpeg;base64,{data}">' if data else ""


def _card(evaluation: Evaluation, at: int, metric: str, value: float) -> str:
    references = evaluation.references[at][:5] if evaluation.references else []
    return (
        f"<figure>{_picture(evaluation.photos[at] if evaluation.photos else None)}"
        f"<small>{escape(evaluation.ids[at])}: {metric} {value:.3f}</small><br>"
        f"<b>{escape(evaluation.captions[at]) or '<i>empty</i>'}</b>"
        f"<ul>{''.join(f'<li>{escape(text)}</li>' for text in references)}</ul></figure>"
    )


def report_html(evaluation: Evaluation) -> str:
    """The scores, then the worst and best captions, as a fragment of a page."""
    summary, columns = evaluation.summary(), evaluation.scores.per_image()
    gaps = summary.get("comparison", {})
    html = [f"<p>{summary['count']:,} images scored.</p><table><tr><th>Metric<th>Score"]
    html += ["<th>Above the other system (95% interval)"] if gaps else []
    for name in columns:
        html += [
            f"<tr><td>{name}<td>",
            "undefined" if summary[name] is None else f"{summary[name]:.4f}",
        ]
        if name in gaps:
            html += ["<td>{difference:+.4f} ({low:+.4f} to {high:+.4f})".format(**gaps[name])]
    html += ["</table>"]
    for key, label in LEFT_OUT.items():
        if key in summary:
            html += [f"<p>{label} for {len(summary[key]):,}: {escape(some(summary[key], 20))}</p>"]
    metric = next(
        name for name in ("cider", "rouge_l", "similarity") if summary.get(name) is not None
    )
    values = columns[metric]
    order = [int(at) for at in np.argsort(values, kind="stable") if not np.isnan(values[at])]
    worst = order[: min(SHOWN, (len(order) + 1) // 2)]
    for title, places in (("Worst", worst), ("Best", order[len(worst) :][::-1][:SHOWN])):
        cards = "".join(_card(evaluation, at, metric, values[at]) for at in places)
        html += [f'<h2>{title} by {metric}</h2><div class="cards">{cards}</div>'] if cards else []
    return f'{STYLE}<div class="report">{"".join(html)}</div>'


def write_report(evaluation: Evaluation, path: StrPath) -> None:
    write_text(Path(path), PAGE.format(report_html(evaluation)))
