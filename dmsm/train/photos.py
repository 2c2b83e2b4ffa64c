"""DMSM's pairs: a caption and its photo."""

import os
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dmsm.data.images import load_pixels
from dmsm.data.photos import read_photo_pairs
from dmsm.data.splits import SPLITS, complete, require_all
from dmsm.errors import some
from dmsm.evaluation.photos import chance_metrics, photo_groups, photo_retrieval
from dmsm.files import fingerprint, write_json
from dmsm.index.store import Store
from dmsm.metrics.retrieval import both_directions
from dmsm.progress import say
from dmsm.runtime import runs
from dmsm.runtime.checkpoints import WEIGHTS, Checkpoint
from dmsm.runtime.model import Model, familiarity, frozen_encoder, load
from dmsm.runtime.runs import build_tower
from dmsm.runtime.streams import parallel
from dmsm.train.saving import save_tensors
from dmsm.train.settings import Settings
from dmsm.train.task import KnownPairs, Metrics, Task, chance_mrr, in_batches, sentence_numbers

MISSED = 2  # percent of val that may fall below "nothing matches", and below "an unfamiliar photo"
EXEMPLARS = 1024


class PhotoTask(Task):
    kind = "photos"

    def __init__(self, settings: Settings, path: Path) -> None:
        super().__init__(settings)
        pairs = read_photo_pairs(path)
        groups = photo_groups(pairs)
        require_all(complete(pairs.splits, groups), groups, "photos")  # before the long work
        if "weights" not in settings.text:
            build_tower({**settings.text, "rows": 1})  # likewise, for a mistake in its settings
        store = Store(self._frozen("image", settings.image))
        features, unreadable = store.photos(pairs.photos)
        self.features, pairs = torch.from_numpy(features), pairs.without(unreadable)
        groups = photo_groups(pairs)
        splits, content = complete(pairs.splits, groups), np.unique(groups, return_inverse=True)[1]
        if (leaked := (splits != "train") & np.isin(content, content[splits == "train"])).any():
            names = sorted({pairs.photos[at].name for at in pairs.owner[leaked]})
            say(f"Held-out photos are also in train, which flatters the scores: {some(names)}.")
        require_all(splits, groups, "photos")
        self.parts = {name: pairs.subset(splits == name) for name in SPLITS}
        say(", ".join(f"{name}: {len(part.photos):,} photos" for name, part in self.parts.items()))

        # Training and validation index one set of arrays, with the training rows first.
        order = np.concatenate([np.flatnonzero(splits == name) for name in ("train", "val")])
        self.photos, self.owner = pairs.photos, pairs.owner[order]
        self.seen = [groups[row] for row in order]
        captions, count = [pairs.captions[row] for row in order], len(self.parts["train"].captions)
        self.groups = self.owner[:count]
        self.known = KnownPairs(sentence_numbers(captions[:count]), content[order][:count])
        self.chance = chance_mrr(len(self.parts["val"].photos))
        self.pairs_digest = fingerprint(captions, self.config["features"])
        self._add_towers(captions, count)
        self.backbone = self._unfrozen(store) if settings.image.get("finetune") else None

    def _frozen(self, side: str, settings: dict[str, Any]) -> Any:
        features = {k: value for k, value in settings.items() if k in ("family", "weights", "size")}
        if os.path.isdir(features["weights"]):
            features["weights"] = os.path.abspath(features["weights"])
        encoder = frozen_encoder(side, features)
        self.config["features"][side] = features | {"digest": encoder.network.checkpoint.digest}
        return encoder

    def _add_towers(self, captions: list[str], count: int) -> None:
        text, head = self.settings.text, self.settings.head
        inputs = {"image": self.features[np.unique(self.groups)]}
        self.members = head["members"]
        self.texts: Any
        if "weights" in text:
            self.texts = torch.from_numpy(Store(self._frozen("query", text)).texts(captions))
            inputs["query"], dim = self.texts[:count], text["dim"]
        else:
            self.add_text_tower("query", self.hash_texts(captions[:count]))
            self.texts, dim = self.hasher(captions), self.towers["query"].dim // self.members
        digests = [features["digest"] for features in self.config["features"].values()]
        self.adapting = len(digests) == 2 and digests[0] == digests[1]
        self.members = 1 if self.adapting else self.members
        for side, features in inputs.items():
            spec = {"_target_": "towers.heads.Head", "dim": dim, **head}
            if self.adapting:
                spec = {
                    "_target_": "towers.heads.Adapter",
                    "hidden": head["hidden"],
                    "dropout": head["dropout"],
                }
            self.add_tower(side, spec | {"inputs": features.shape[1]}).standardise(features)

    def _unfrozen(self, store: Store) -> Any:
        from towers.cnn import CNN

        self.start = store.encoder.network.checkpoint.folder
        cnn = CNN.load(self.start)
        cnn.net.layer4.requires_grad_(True)
        return cnn

    def _features(self, photos: np.ndarray) -> Tensor:
        if self.backbone is None:
            return self.features[photos].to(self.device)
        size = self.settings.image["size"]
        pixels = np.stack(list(parallel(lambda at: load_pixels(self.photos[at], size), photos)))
        # In `eval` its batch norms keep ImageNet's statistics. Parts bound the memory.
        parts = torch.from_numpy(pixels).to(self.device).split(16)
        return torch.cat([self.backbone.eval()(part) for part in parts])

    def _encode_photos(self, photos: np.ndarray) -> Tensor:
        return self.towers["image"](self._features(photos))

    def _encode_captions(self, rows: np.ndarray) -> Tensor:
        texts = self.texts[rows]
        return self.towers["query"](texts.to(self.device) if isinstance(texts, Tensor) else texts)

    def forward(self, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        photos, places = np.unique(self.owner[rows], return_inverse=True)
        vectors = self._encode_photos(photos).index_select(
            0, torch.tensor(places, device=self.device)
        )
        return self._encode_captions(rows), vectors

    def related(self, rows: np.ndarray) -> np.ndarray:
        return self.known.among(rows)

    def _val(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        start = len(self.groups)
        photos, owner = np.unique(self.owner[start:], return_inverse=True)
        texts = in_batches(lambda rows: self._encode_captions(start + rows), len(owner))
        return texts, in_batches(lambda at: self._encode_photos(photos[at]), len(photos)), owner

    def validate(self) -> float:
        return both_directions(*self._val())["text_to_image"]["mrr"]

    def finish(self, folder: Path) -> None:
        texts, photos, owner = self._val()
        self.config["floor"] = float(np.percentile((texts * photos[owner]).sum(1), MISSED))
        write_json(folder / runs.BANK, list(dict.fromkeys(self.parts["train"].captions)))
        train, val = np.unique(self.groups), np.unique(self.owner[len(self.groups) :])
        some_train = np.random.default_rng(0).permutation(train)[:EXEMPLARS]
        exemplars, held_out = (
            in_batches(lambda at, part=part: self._features(part[at]), len(part))  # type: ignore[misc]
            for part in (some_train, val)
        )
        exemplars /= np.linalg.norm(exemplars, axis=1, keepdims=True)
        np.save(folder / runs.EXEMPLARS, exemplars.astype(np.float16))
        self.config["familiar"] = float(np.percentile(familiarity(held_out, exemplars), MISSED))
        if self.backbone is not None:
            save_tensors(self.backbone.net.state_dict(), folder / runs.BACKBONE / WEIGHTS)
            shutil.copyfile(self.start / runs.CONFIG, folder / runs.BACKBONE / runs.CONFIG)
            digest = Checkpoint(folder / runs.BACKBONE).digest
            self.config["features"]["image"] |= {"finetuned": True, "digest": digest}

    def test(self, model: Model) -> tuple[Metrics, dict[str, Metrics]]:
        pairs = self.parts["test"]
        baselines = {"chance": chance_metrics(pairs)}
        if self.adapting:
            baselines["untrained"] = photo_retrieval(load(self.settings.image["weights"]), pairs)
        return photo_retrieval(model, pairs), baselines

    def example(self, data: Path) -> list[str]:
        return ["search", os.path.commonpath(self.photos), self.parts["test"].captions[0]]
