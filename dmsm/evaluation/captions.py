"""`eval captions`: a system's captions against references, photos, or another system."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dmsm import DEFAULT_MODEL
from dmsm.data.captions import Captions, read_captions
from dmsm.data.folders import list_photos
from dmsm.data.ids import IdMatcher
from dmsm.data.tables import write_csv
from dmsm.errors import DmsmError, some
from dmsm.files import StrPath
from dmsm.metrics.captions import Scores, paired_bootstrap, score_captions
from dmsm.progress import report_skipped, say

if TYPE_CHECKING:
    from dmsm.runtime.model import ModelLike

Source = StrPath | Mapping[str, str | Sequence[str]]
"""A captions file or folder, or captions by id."""


@dataclass
class Evaluation:
    ids: list[str]  # as the predictions spell them
    captions: list[str]
    references: list[list[str]]  # empty without any
    photos: list[Path | None]  # likewise
    scores: Scores
    notes: dict[str, Any] = field(default_factory=dict)  # ids left out, and the comparison

    def summary(self) -> dict[str, Any]:
        """The corpus scores. One that is undefined, as CIDEr is on one image, is None."""
        return {"count": len(self.ids), **self.scores.total(), **self.notes}

    def write_csv(self, path: StrPath) -> None:
        columns = self.scores.per_image()
        table = np.stack(list(columns.values()), 1).tolist()
        rows = (
            [name, *("" if np.isnan(value) else value for value in values), caption]
            for name, values, caption in zip(self.ids, table, self.captions, strict=True)
        )
        write_csv(Path(path), ["id", *columns, "caption"], rows)


def _read(source: Source, role: str) -> Captions:
    if isinstance(source, Mapping):
        return Captions.of(source, Path(f"the {role}"))
    return read_captions(Path(source), role)


def _predictions(source: Source) -> dict[str, str]:
    grouped = (captions := _read(source, "predictions")).by_image()
    if many := [name for name, rows in grouped.items() if len({row.text for row in rows}) > 1]:
        raise DmsmError(
            f"{captions.source} has several captions for {some(many, 3)}. Predictions need one "
            "each; were the predictions and references swapped?"
        )
    return {name: rows[0].text for name, rows in grouped.items()}


def _match(names: Sequence[str], matcher: IdMatcher) -> dict[str, str]:
    """The names that `matcher` knows, by what each of them means."""
    matched: dict[str, str] = {}
    for name in names:
        if (target := matcher.find(name)) and matched.setdefault(target, name) != name:
            raise DmsmError(f"The ids {matched[target]!r} and {name!r} are one image. Keep one.")
    return matched


def _note(notes: dict[str, Any], key: str, names: list[str], what: str) -> None:
    if names:
        notes[key] = names
        say(f"{len(names):,} {what}: {some(names)}.")


def evaluate_captions(
    predictions: Source,
    references: Source | None = None,
    *,
    images: StrPath | None = None,
    model: "ModelLike" = DEFAULT_MODEL,
    against: Source | None = None,
    meteor: bool = False,
) -> Evaluation:
    """Score the ids that the predictions share with the references; others are named.

    `images` is the photos' folder, for the model's scores. `against` is a second system: both
    are scored on the ids that they share, and compared by a paired bootstrap.
    """
    if references is None and (images is None or meteor):
        raise DmsmError("Give --references, --images or both; METEOR needs references.")
    systems = [_predictions(source) for source in (predictions, against) if source is not None]
    notes: dict[str, Any] = {}
    truth: dict[str, list[str]] = {}
    aliases: dict[str, str] = {}
    if references is not None:
        captions = _read(references, "references")
        texts = {
            name: [r.text for r in rows if r.text] for name, rows in captions.by_image().items()
        }
        truth, aliases = {name: found for name, found in texts.items() if found}, captions.aliases
    matcher = IdMatcher(truth if references is not None else systems[0], aliases)
    matches = [_match(list(system), matcher) for system in systems]
    if not (shared := [key for key in matches[0] if key in matches[-1]]):
        others = list(truth if references is not None and not matches[0] else systems[-1])
        raise DmsmError(f"No id matches: {some(list(systems[0]), 2)} against {some(others, 2)}.")
    ids, scored = [matches[0][key] for key in shared], set(shared)
    missing = [key for key in truth or matches[0] if key not in scored]
    extra = sorted(set(systems[0]) - set(matches[0].values()))
    _note(notes, "missing", missing, "images lack a prediction and are not scored")
    _note(notes, "extra", extra, "predictions have no reference and are not scored")

    wanted = [truth[key] for key in shared] if truth else []
    photos = _photos(shared, ids, Path(images), notes) if images is not None else []
    written = [
        [system[match[key]] for key in shared]
        for system, match in zip(systems, matches, strict=True)
    ]
    scores = [_score(ours, wanted, photos, model) for ours in written]
    if against is not None:
        notes["comparison"] = paired_bootstrap(scores[0], scores[1], len(ids))
    if meteor:
        from dmsm.metrics.meteor import meteor as run_meteor

        # Its corpus score is no mean; the one in `notes` takes the mean's place in the summary.
        notes["meteor"], scores[0].means["meteor"] = run_meteor(written[0], wanted)
    return Evaluation(ids, written[0], wanted, photos, scores[0], notes)


def _photos(
    keys: list[str], ids: list[str], folder: Path, notes: dict[str, Any]
) -> list[Path | None]:
    matcher = IdMatcher(list_photos(folder))
    found = [matcher.find(key) or matcher.find(name) for key, name in zip(keys, ids, strict=True)]
    if not any(found):
        raise DmsmError(f"{folder} has no photo for any id, such as {some(ids, 2)}.")
    lost = [name for name, photo in zip(ids, found, strict=True) if not photo]
    _note(notes, "without_photo", lost, "ids have no photo and get no similarity")
    return [folder / name if name else None for name in found]


def _score(
    captions: list[str], references: list[list[str]], photos: list[Path | None], model: "ModelLike"
) -> Scores:
    scores = score_captions(captions, references) if references else Scores(np.empty((0, 0)), {})
    if not photos:
        return scores

    from dmsm.index.store import Store
    from dmsm.metrics.similarity import ref_similarity, similarity
    from dmsm.runtime.model import load

    model, paths = load(model), {at: photo for at, photo in enumerate(photos) if photo}
    vectors, unreadable = Store(model.image_encoder()).photos(list(paths.values()))
    report_skipped({str(list(paths.values())[at]): why for at, why in unreadable.items()})
    if not (rows := [row for at, row in enumerate(paths) if at not in unreadable]):
        raise DmsmError("None of the photos can be read. See the reasons above.")
    ours, encode = [captions[row] for row in rows], Store(model.text_encoder()).texts
    found = {"similarity": similarity(ours, vectors, encode)}
    if references:
        theirs = [references[row] for row in rows]
        found["ref_similarity"] = ref_similarity(ours, vectors, theirs, encode)
    for name, values in found.items():
        scores.means[name] = np.full(len(captions), np.nan)
        scores.means[name][rows] = values
    return scores
