"""`eval retrieval`: any kind of model on its kind of data."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dmsm import DEFAULT_MODEL
from dmsm.data.splits import NAMES, hashes
from dmsm.errors import DmsmError, suggest
from dmsm.files import StrPath
from dmsm.progress import say
from dmsm.runtime.model import Model, ModelLike, load
from dmsm.runtime.runs import SEEN


def evaluate_retrieval(
    data: StrPath, models: Sequence[ModelLike] = (DEFAULT_MODEL,), split: str = "test"
) -> dict[str, dict[str, Any]]:
    """Each model's scores, by its name, on the same rows of `data`.

    `split` is "train", "val", "test" or "all". Where the data names no such split, the test rows
    are those that none of the models met in training.
    """
    path, loaded = Path(data), [load(model) for model in models]
    if (name := NAMES.get(split.lower(), split)) not in (*NAMES, "all"):
        raise DmsmError(
            f"There is no split {split!r}. {suggest(split, ['train', 'val', 'test', 'all'])}"
        )
    for model in loaded:
        model.require(loaded[0].kind)
    if loaded[0].kind == "photos":
        from dmsm.data.photos import read_photo_pairs
        from dmsm.evaluation.photos import photo_groups, photo_retrieval

        photos = read_photo_pairs(path)
        photos = photos.subset(_rows(photos.splits, photo_groups(photos), name, loaded))
        return {model.name: photo_retrieval(model, photos) for model in loaded}
    if loaded[0].kind == "text":
        from dmsm.data.texts import read_text_pairs
        from dmsm.evaluation.texts import text_retrieval

        texts = read_text_pairs(path)
        texts = texts.subset(_rows(texts.splits, texts.groups, name, loaded))
        return {model.name: text_retrieval(model, texts) for model in loaded}

    from dmsm.data.interactions import read_interactions
    from dmsm.evaluation.views import Protocol
    from dmsm.runtime.catalog import read_catalog
    from dmsm.runtime.views import scorer_for

    log = read_interactions(path)
    protocol = Protocol(
        log, np.flatnonzero(_rows([None] * len(log.users), log.users, name, loaded))
    )
    runs = {model.name: model.run for model in loaded if model.run}
    return {
        name: protocol.score(scorer_for(run, read_catalog(run), log)) for name, run in runs.items()
    }


def _rows(
    given: Sequence[str | None], groups: Sequence[str], split: str, models: Sequence[Model]
) -> np.ndarray:
    if split == "all":
        return np.ones(len(groups), bool)
    if split in given:
        return np.array([name == split for name in given])
    seen = [np.load(model.run.folder / SEEN) for model in models if model.run]
    unseen = ~np.isin(hashes(groups), np.concatenate([hashes([]), *seen]))
    if split != "test" or not unseen.any() or (any(given) and unseen.all()):
        present = sorted({name for name in given if name})
        raise DmsmError(
            f"The data has no {split} split. Use --split {' or '.join([*present, 'all'])}."
        )
    if not unseen.all():
        say(f"The data names no test split; using the {unseen.sum():,} rows unseen in training.")
    return unseen
