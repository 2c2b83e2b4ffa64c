"""Build, overfit 32 pairs, save, load, and get the same vectors."""

import random
from itertools import product

import numpy as np
import pytest
import torch

import dmsm
from dmsm.data.tables import write_csv
from dmsm.runtime import export, graphs, network
from dmsm.runtime.views import scorer_for
from dmsm.train.config import choices, compose
from dmsm.train.loop import batch_loss
from dmsm.train.run import make_task
from dmsm.train.saving import save_model

CONFIGS = [f"model={m} recipe={r}" for m, r in product(choices("model"), choices("recipe"))]
CONFIGS += [f"text={t} image={i}" for t, i in product(choices("text"), choices("image"))]
CONFIGS += ["model=cdssm text.depth=2 text.pooling=mean", "model=rdssm text.cell=gru shared=false"]
CONFIGS += ["model=rdssm text.cell=rnn", "image=resnet18 image.finetune=true"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    from PIL import Image

    folder, chance = tmp_path_factory.mktemp("pairs"), random.Random(0)

    def phrase():
        return " ".join(
            "".join(chance.choices("aeinorst", k=5)) for _ in range(chance.randint(2, 5))
        )

    splits = ["train"] * 32 + ["val", "val", "test", "test"]
    for at in range(36):
        Image.frombytes("RGB", (4, 4), chance.randbytes(48)).save(folder / f"{at}.png")
    write_csv(
        folder / "photos.csv",
        ("image", "caption", "split"),
        [(f"{at}.png", phrase(), s) for at, s in enumerate(splits)],
    )
    write_csv(
        folder / "text.csv",
        ("query", "document", "split"),
        [(phrase(), phrase(), s) for s in splits],
    )
    write_csv(
        folder / "items.csv",
        ("item", "domain", "title"),
        [(at, "ab"[at % 2], phrase()) for at in range(40)],
    )
    write_csv(folder / "views.csv", ("user", "item"), [(at // 2, at) for at in range(40)])
    return folder


@pytest.fixture(autouse=True)
def export_here(monkeypatch):
    """The same export, without the seconds that a new process takes to import torch."""
    monkeypatch.setattr(
        network, "_export_apart", lambda k, c, to: export.export(graphs.build(k, c), to)
    )


@pytest.mark.parametrize("config", CONFIGS)
def test_overfit_save_and_load(config, data, tiny, tmp_path):
    settings = compose(config.split())
    small = [f"data.path={data / settings.kind}.csv"]
    small += [f"{side}.weights={tiny}" for side in ("text", "image") if f"{side}=siglip2" in config]
    small += ["image.size=32"] * ("size" in settings.image)
    task = make_task(compose([*config.split(), *small]))
    rows, optimizer = np.arange(32), torch.optim.Adam(task.parameters(), 3e-3)

    def accuracy():
        left, right = task.eval()(rows)
        others = torch.tensor(task.related(rows)) & ~torch.eye(32, dtype=torch.bool)
        return ((left @ right.T).masked_fill(others, -2).argmax(1).numpy() == rows).mean()

    for step in range(300):
        if step and step % 10 == 0 and accuracy() > 0.9:
            break
        optimizer.zero_grad()
        batch_loss(task.train(), task, rows, torch.default_generator).backward()
        optimizer.step()
    else:
        pytest.fail(f"it fits only {accuracy():.0%} of 32 pairs")

    save_model(task.eval(), tmp_path)
    model, (left, right) = dmsm.load(tmp_path), (side.detach().numpy() for side in task(rows))
    if settings.kind == "views":
        left, right = task.scorer()(task.data.histories), task.scorer().vectors
        loaded = scorer_for(model.run, task.data, task.data)
        found = loaded(task.data.histories), loaded.vectors
    elif settings.kind == "text":
        train = task.parts["train"]
        found = model.encode_text(train.queries), model.encode_text(train.documents, "document")
    else:
        train = task.parts["train"]
        found = model.encode_text(train.captions), model.encode_image(train.photos)
    assert found[0] == pytest.approx(left, abs=1e-4)
    assert found[1] == pytest.approx(right, abs=1e-4)
