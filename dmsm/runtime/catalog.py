"""A multi-view model's own items and users, served without torch."""

from collections.abc import Sequence

import numpy as np

from dmsm.data.interactions import Interactions
from dmsm.runtime.network import Network
from dmsm.runtime.runs import CATALOG, ITEM_VECTORS, Run

MAX_HISTORY = 64  # the newest items that the user tower reads


def read_catalog(run: Run) -> Interactions:
    """The items and users that a model was trained with."""
    catalog = run.read(CATALOG)
    catalog["domain_of"] = np.array(catalog["domain_of"])
    return Interactions(**catalog | {"histories": list(map(np.array, catalog["histories"]))})


def user_inputs(run: Run, texts: Sequence[str], items: np.ndarray) -> tuple[np.ndarray, ...]:
    """What `MultiView.forward` takes, from the texts and places of a user's items."""
    words = run.hasher(texts)
    lengths = np.diff(words.text_starts)
    index = np.zeros((len(texts), lengths.max()), np.int64)
    index[np.arange(lengths.max()) < lengths[:, None]] = words.tokens
    return run.table("views.user.table").sums(words.features, words.word_starts), index, items + 1


class Recommender:
    def __init__(self, run: Run) -> None:
        self.catalog, self._run, self._user = read_catalog(run), run, Network("user-tower", run)
        self._items = np.load(run.folder / ITEM_VECTORS)

    def scores(self, history: Sequence[int]) -> np.ndarray:
        """Each item's cosine with a user who took these, oldest first."""
        newest = np.array(history, np.int64)[::-1][:MAX_HISTORY]
        texts = list(map(self.catalog.text, newest))
        return self._items @ self._user(*user_inputs(self._run, texts, newest))[0][0]
