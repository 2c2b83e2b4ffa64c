"""Match images and words on your own machine.

Each name is imported on first use, so that a command loads only what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dmsm.captioning.batch import caption as caption
    from dmsm.captioning.candidates import Candidate as Candidate
    from dmsm.captioning.captioner import Captioner as Captioner
    from dmsm.captioning.rank import rank as rank
    from dmsm.captioning.refit import refit as refit
    from dmsm.errors import REPORTED as REPORTED
    from dmsm.errors import DmsmError as DmsmError
    from dmsm.errors import explain as explain
    from dmsm.evaluation.captions import evaluate_captions as evaluate_captions
    from dmsm.evaluation.report import report_html as report_html
    from dmsm.evaluation.retrieval import evaluate_retrieval as evaluate_retrieval
    from dmsm.index.collection import Hit as Hit
    from dmsm.index.collection import open_index as open_index
    from dmsm.index.recommend import recommend as recommend
    from dmsm.index.search import embed as embed
    from dmsm.index.search import search as search
    from dmsm.progress import listening as listening
    from dmsm.runtime.model import Model as Model
    from dmsm.runtime.model import load as load
    from dmsm.workspace import Workspace as Workspace

DEFAULT_MODEL = "siglip2"

_HOMES = {
    "Candidate": "captioning.candidates",
    "Captioner": "captioning.captioner",
    "DmsmError": "errors",
    "Hit": "index.collection",
    "Model": "runtime.model",
    "REPORTED": "errors",
    "Workspace": "workspace",
    "caption": "captioning.batch",
    "embed": "index.search",
    "evaluate_captions": "evaluation.captions",
    "evaluate_retrieval": "evaluation.retrieval",
    "explain": "errors",
    "listening": "progress",
    "load": "runtime.model",
    "open_index": "index.collection",
    "rank": "captioning.rank",
    "recommend": "index.recommend",
    "refit": "captioning.refit",
    "report_html": "evaluation.report",
    "search": "index.search",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dmsm' has no attribute {name!r}")
    return getattr(import_module(f"dmsm.{_HOMES[name]}"), name)
