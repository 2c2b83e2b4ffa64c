"""Small checkpoints, folders and trained models that the tests share."""

import io
import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")

TINY = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}
QUICK = ["train.epochs=2", "train.min_steps=60", "train.batch=64"]


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("cache")
        patch.setenv("DMSM_CACHE", str(folder))
        patch.setenv("DMSM_DEVICE", "cpu")
        yield folder


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("DMSM_DATA"):
        pytest.skip("DMSM_DATA is not set")
    return Path(os.environ["DMSM_DATA"])


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A SigLIP checkpoint with random weights, written by transformers."""
    import sentencepiece
    import torch
    from transformers import SiglipConfig, SiglipModel

    from dmsm.data.samples import SAMPLES

    folder = tmp_path_factory.mktemp("tiny-siglip")
    torch.manual_seed(0)
    text = TINY | {"vocab_size": 60, "bos_token_id": 2, "eos_token_id": 1, "pad_token_id": 0}
    model = SiglipModel(SiglipConfig(text_config=text, vision_config=TINY | {"image_size": 32}))
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    model.save_pretrained(folder)
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(text.lower() for text in SAMPLES.values()),
        model_writer=(pieces := io.BytesIO()),
        **{"vocab_size": 60, "pad_id": 0, "eos_id": 1, "bos_id": 2, "unk_id": 3, "minloglevel": 2},
    )
    (folder / "tokenizer.model").write_bytes(pieces.getvalue())
    return str(folder)


@pytest.fixture
def paint():
    """Write a photo that no other test has, unless it asks for the same `seed`."""

    def write(path, seed=None):
        random = np.random.default_rng(list(os.fsencode(path)) if seed is None else seed)
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = random.integers(256, size=(4, 4, 3), dtype=np.uint8)
        Image.fromarray(pixels).resize((48, 48)).save(path)
        return path

    return write


@pytest.fixture
def photos(tmp_path, paint):
    for name in ("a.jpg", "b.png", "trip/c.jpg", "trip/d.jpg"):
        paint(tmp_path / "photos" / name)
    return tmp_path / "photos"


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run `dmsm ...` in this process. Gives stdout, parsed under --json, or else the error."""
    from dmsm.cli import main

    def run(*arguments, fails=False):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["dmsm", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        assert bool(stop.value.code) == fails, (stop.value.code, err)
        if fails:
            message = stop.value.code if isinstance(stop.value.code, str) else err.strip()
            assert "\n" not in message
            return message
        return json.loads(out) if "--json" in arguments else out

    return run


@pytest.fixture(scope="session")
def train_quickly():
    from dmsm.train.config import compose
    from dmsm.train.run import train

    return lambda output, *arguments: (
        train(compose([*QUICK, *arguments, f"output={output}"])).folder
    )


@pytest.fixture(scope="session")
def photo_run(tmp_path_factory, train_quickly):
    return train_quickly(tmp_path_factory.mktemp("shapes"), "image=resnet18", "image.size=64")


@pytest.fixture(scope="session")
def text_run(tmp_path_factory, train_quickly):
    return train_quickly(tmp_path_factory.mktemp("shop"), "model=cdssm", "text.width=64")


@pytest.fixture(scope="session")
def views_run(tmp_path_factory, train_quickly):
    return train_quickly(tmp_path_factory.mktemp("hobbies"), "model=mvdssm", "text.width=32")
