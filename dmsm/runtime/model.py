"""The one model interface, over the pretrained pair and over anything that training wrote."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from dmsm import DEFAULT_MODEL
from dmsm.errors import DmsmError
from dmsm.files import StrPath
from dmsm.runtime import encoders
from dmsm.runtime.checkpoints import SIGLIP2, find_checkpoint
from dmsm.runtime.encoders import Encoder, HeadEncoder, ImageEncoder
from dmsm.runtime.network import Network
from dmsm.runtime.runs import BACKBONE, CONFIG, Run, is_run

if TYPE_CHECKING:
    from dmsm.data.images import ImageInput

Side = Literal["query", "document"]

SIGLIP2_FLOOR = 0.091  # chosen on val by benchmarks/no_match.py, as is the half for one word
SENTENCE_WORDS = 8
_USES = {"photos": "matches photos and text", "text": "searches documents", "views": "recommends"}


@dataclass(frozen=True)
class Model:
    """Texts and photos in, unit vectors out: their dot product is the similarity."""

    name: str
    kind: str  # "photos", "text" or "views"
    encoders: Mapping[str, Encoder] = field(repr=False)
    run: Run | None = None
    floor: float | None = None  # a sentence whose best score is lower matches nothing
    bm25_weight: float = 0.0

    def require(self, *kinds: str) -> None:
        if self.kind not in kinds:
            raise DmsmError(
                f"The model {self.name} {_USES[self.kind]}; "
                f"this needs one that {_USES[kinds[0]]}. Name another with --model."
            )

    def text_encoder(self, side: Side = "query") -> Encoder:
        self.require("photos", "text")
        if side not in ("query", "document"):
            raise DmsmError(f"The side is {side!r}; it must be query or document.")
        return self.encoders.get(side, self.encoders["query"])

    def image_encoder(self) -> Encoder:
        self.require("photos")
        return self.encoders["image"]

    def matches(self, query: str, score: float) -> bool:
        """Whether a query's score with a photo is high enough to call it a match.

        Short queries score lower, so the floor falls to a half for a single word.
        """
        share = np.interp(len(query.split()), (1, SENTENCE_WORDS), (0.5, 1))
        return self.floor is None or bool(score >= share * self.floor)

    def knows(self, features: np.ndarray) -> bool:
        """Whether a photo, by its frozen features, is of the kind that this was trained on."""
        if self.run is None:
            return True
        return bool(
            familiarity(features[None], self.run.exemplars)[0] >= self.run.config["familiar"]
        )

    def encode_text(self, texts: str | Iterable[str], side: Side = "query") -> np.ndarray:
        """Float32, one row for each text. `side` matters only to separate text towers."""
        return self.text_encoder(side)([texts] if isinstance(texts, str) else texts)

    def encode_image(self, images: "ImageInput | Sequence[ImageInput]") -> np.ndarray:
        """Float32, one row for each path or Pillow image."""
        many = isinstance(images, Iterable) and not isinstance(images, str)
        return self.image_encoder()(images if many else [images])  # type: ignore[arg-type]


def familiarity(features: np.ndarray, exemplars: np.ndarray) -> np.ndarray:
    """Each photo's cosine with the nearest of some unit `exemplars`."""
    return (features @ exemplars.T).max(1) / np.linalg.norm(features, axis=1)


ModelLike = Model | StrPath


def load(model: ModelLike = DEFAULT_MODEL) -> Model:
    """Open "siglip2", a folder written by training, or a SigLIP 2 checkpoint's id or folder."""
    if isinstance(model, Model):
        return model
    name = os.fspath(model)
    if name != DEFAULT_MODEL and is_run(Path(name)):
        return _trained(name, Run.open(Path(name)))
    on_hub = re.fullmatch(r"[\w-]+/[\w.-]+", name) and not Path(name).parent.is_dir()
    if not (
        name == DEFAULT_MODEL
        or Path(name, CONFIG).exists()
        or (on_hub and "siglip" in name.lower())
    ):
        raise DmsmError(
            f"{name} is not a model. Use {DEFAULT_MODEL}, or a folder where training has finished."
        )
    checkpoint = find_checkpoint(SIGLIP2 if name == DEFAULT_MODEL else name, "siglip")
    pair = {
        "query": encoders.SiglipTextEncoder(checkpoint),
        "image": encoders.siglip_images(checkpoint),
    }
    return Model(
        name, "photos", pair, floor=SIGLIP2_FLOOR if name in (DEFAULT_MODEL, SIGLIP2) else None
    )


def frozen_encoder(side: str, features: Mapping[str, Any], folder: Path = Path()) -> Encoder:
    """The pretrained network under a head. `features` has its `family`, `weights` and `size`."""
    name = str(folder / BACKBONE) if features.get("finetuned") else features["weights"]
    checkpoint = find_checkpoint(name, features["family"])
    if features.get("digest", checkpoint.digest) != checkpoint.digest:
        raise DmsmError(f"{name} has changed since {folder} was trained on it. Train it again.")
    if features["family"] == "resnet":
        return ImageEncoder(Network("resnet", checkpoint), features["size"])
    return (encoders.siglip_images if side == "image" else encoders.SiglipTextEncoder)(checkpoint)


def _trained(name: str, run: Run) -> Model:
    config, found = run.config, dict[str, Encoder]()
    for side in config["towers"] if config["kind"] != "views" else ():
        network = Network(f"{side}-tower", run)
        if features := config["features"].get(side):
            found[side] = HeadEncoder(network, frozen_encoder(side, features, run.folder))
        else:
            found[side] = encoders.HashingEncoder(network, run, side)
    return Model(
        name, config["kind"], found, run, config.get("floor"), config.get("bm25_weight", 0)
    )
