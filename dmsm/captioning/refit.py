"""Fitting the reranker's weights to photos with reference captions."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from dmsm.captioning.candidates import Candidate, read_candidates
from dmsm.captioning.captioner import Captioner, Pool
from dmsm.captioning.reranker import Weights, fit_weights
from dmsm.data.photos import read_photo_pairs
from dmsm.errors import DmsmError
from dmsm.files import StrPath
from dmsm.index.store import Store
from dmsm.metrics.captions import score_captions
from dmsm.progress import track
from dmsm.runtime.streams import parallel

MIN_PHOTOS = 20


def fit_pools(pools: Sequence[Pool], references: Sequence[Sequence[str]]) -> dict[str, Weights]:
    """Weights that raise CIDEr-D, for each case that enough of the photos fall under."""
    sizes = [len(pool.candidates) for pool in pools]
    captions = [candidate.caption for pool in pools for candidate in pool.candidates]
    scores = score_captions(captions, references, np.repeat(np.arange(len(pools)), sizes))
    rewards = np.split(scores.means["cider"], np.cumsum(sizes)[:-1])
    cases: dict[str, list[int]] = {}
    for at, pool in enumerate(pools):
        cases.setdefault(pool.case, []).append(at)
    if max(map(len, cases.values())) < MIN_PHOTOS:
        raise DmsmError(f"The bank fits some photos and not others; {MIN_PHOTOS} must be alike.")
    return {
        case: fit_weights([pools[at].features for at in places], [rewards[at] for at in places])
        for case, places in cases.items()
        if len(places) >= MIN_PHOTOS
    }


def refit(
    data: StrPath, captioner: Captioner | None = None, candidates: StrPath | None = None
) -> dict[str, Weights]:
    """Fit on the val split of captioned photos, or on all of them if they name no splits."""
    pairs, captioner = read_photo_pairs(Path(data)), captioner or Captioner()
    if any(pairs.splits):
        pairs = pairs.subset(np.array(pairs.splits) == "val")
    if len(pairs.photos) >= MIN_PHOTOS:
        pairs = pairs.without(Store(captioner.model.image_encoder()).photos(pairs.photos)[1])
    paths = list(map(str, pairs.photos))
    own: Mapping[str, Sequence[Candidate]] = (
        read_candidates(Path(candidates), paths) if candidates else {}
    )
    references: dict[str, list[str]] = {}
    for at, text in zip(pairs.owner, pairs.captions, strict=True):
        if not candidates or own.get(paths[at]):
            references.setdefault(paths[at], []).append(text)
    # A photo whose own captions are in the bank would teach that borrowing is perfect.
    banked = set(captioner.bank.captions if captioner.bank else ())
    references = {path: texts for path, texts in references.items() if not banked >= set(texts)}
    if len(references) < MIN_PHOTOS:
        raise DmsmError(
            f"Refitting needs {MIN_PHOTOS} val photos outside the bank, and has {len(references)}."
        )
    captioner.prepare()
    pools = parallel(lambda path: captioner.pool(path, own.get(path, ())), references)
    return fit_pools(list(track(pools, "Captioning", len(references))), list(references.values()))
