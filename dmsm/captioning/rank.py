"""Ranking given captions by the model alone."""

from collections.abc import Sequence

from dmsm import DEFAULT_MODEL
from dmsm.captioning.candidates import Candidate
from dmsm.data.images import ImageInput
from dmsm.errors import DmsmError
from dmsm.runtime.model import ModelLike, load


def rank(
    image: ImageInput, captions: Sequence[str], model: ModelLike = DEFAULT_MODEL
) -> list[Candidate]:
    """Captions by their cosine with a photo, best first."""
    if not (captions := [caption for caption in captions if caption.strip()]):
        raise DmsmError("There are no captions to rank. Give some, or a file with --candidates.")
    model = load(model)
    photo = model.encode_image(image)[0]
    cosines = (model.encode_text(captions) @ photo).tolist()
    scored = [Candidate(c, similarity=x, score=x) for c, x in zip(captions, cosines, strict=True)]
    return sorted(scored, key=lambda candidate: -candidate.score)
