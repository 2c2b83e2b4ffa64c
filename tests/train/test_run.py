import json
import random
import shutil
import socket
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

import dmsm
from dmsm.data.tables import write_csv
from dmsm.train import loop
from dmsm.train.__main__ import main
from dmsm.train.config import compose
from dmsm.train.run import make_task

SMALL = ["model=dssm", "text.width=32", "train.epochs=3", "train.min_steps=30", "train.batch=64"]

GRADIENTS = f"""
import sys
import numpy as np, torch
from safetensors.torch import save_file
from dmsm.train import distributed, loop, run
from dmsm.train.config import compose

with distributed.process_group():
    task = run.make_task(compose([*{SMALL}, "text.word_dropout=0", "train.negatives=20"]))
    network = distributed.replicated(task)
    loop.batch_loss(task, network, np.arange(64), torch.Generator().manual_seed(0)).backward()
    if distributed.rank() == 0:
        save_file({{name: p.grad for name, p in task.named_parameters()}}, sys.argv[1])
"""


def torchrun(*arguments):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command += ["--master-addr=127.0.0.1", f"--master-port={port}", "--local-addr=127.0.0.1"]
    return subprocess.check_output([*command, *arguments], text=True)


@pytest.mark.parametrize(
    ("run", "baselines"),
    [
        ("photo_run", {"chance"}),
        ("text_run", {"bm25"}),
        ("views_run", {"popularity", "tfidf", "popularity+tfidf"}),
    ],
)
def test_a_run_learns_and_reports_its_baselines(request, run, baselines):
    folder = request.getfixturevalue(run)
    metrics = json.loads((folder / "metrics.json").read_text())
    assert metrics["learned"]
    assert set(metrics["baselines"]) == baselines
    assert {"model.safetensors", "config.yaml", "learning-curve.png"} <= {
        p.name for p in folder.iterdir()
    }
    assert not list(folder.glob(".*"))


def test_a_stopped_run_resumes_to_the_weights_of_an_unbroken_one(tmp_path, monkeypatch, capsys):
    main([*SMALL, f"output={tmp_path / 'whole'}"])
    assert "dmsm search" in capsys.readouterr().out
    checkpoint = loop._checkpoint

    def filling(task, optimizer, history, scratch):
        if len(history) == 3:
            raise OSError(28, "No space left on device")
        checkpoint(task, optimizer, history, scratch)

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="No space left"):
        patch.setattr(loop, "_checkpoint", filling)
        main([*SMALL, f"output={tmp_path / 'broken'}"])
    with pytest.raises(dmsm.DmsmError, match="not a model"):
        dmsm.load(tmp_path / "broken")
    main([*SMALL, f"output={tmp_path / 'broken'}"])
    assert "Resuming after epoch 1" in capsys.readouterr().err
    assert (
        len({(tmp_path / name / "model.safetensors").read_bytes() for name in ("whole", "broken")})
        == 1
    )


def test_nothing_is_overwritten_unasked(text_run, tmp_path, train_quickly):
    (tmp_path / "notes.txt").write_text("mine")
    for folder, cause in ((text_run, "overwrite=true"), (tmp_path, "other files")):
        with pytest.raises(dmsm.DmsmError, match=cause):
            train_quickly(folder, *SMALL)
    shutil.copytree(text_run, tmp_path, dirs_exist_ok=True)
    train_quickly(tmp_path, *SMALL, "overwrite=true")
    assert dmsm.load(tmp_path).encode_text("sofa").shape == (1, 32)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_run_on_noise_says_that_it_learned_nothing(tmp_path, capsys):
    chance = random.Random(0)
    rows = [
        [" ".join(f"w{chance.randrange(50)}" for _ in range(4)) for _ in "qd"] for _ in range(600)
    ]
    write_csv(tmp_path / "noise.csv", ("query", "document"), rows)
    main([*SMALL, f"data.path={tmp_path / 'noise.csv'}", f"output={tmp_path / 'run'}"])
    assert "learned nothing" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"dmsm_format": 99}, "newer dmsm"), ({"vocabulary": "x"}, "whole folder")],
)
def test_a_folder_that_cannot_be_trusted_is_refused(text_run, tmp_path, change, cause):
    config = shutil.copytree(text_run, tmp_path / "run") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(dmsm.DmsmError, match=cause):
        dmsm.load(config.parent).encode_text("sofa")


def test_two_processes_get_the_gradients_of_one(tmp_path):
    (script := tmp_path / "gradients.py").write_text(GRADIENTS)
    subprocess.run([sys.executable, script, tmp_path / "one"], check=True)
    torchrun(script, tmp_path / "two")
    torch.testing.assert_close(load_file(tmp_path / "two"), load_file(tmp_path / "one"))


def test_two_processes_write_one_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert torchrun("-m", "dmsm.train", *SMALL).count("Test scores") == 1
    assert [path.name for path in (tmp_path / "runs").iterdir()] == ["dssm"]
    assert json.loads((tmp_path / "runs/dssm/metrics.json").read_text())["learned"]


def test_photos_that_share_a_file_name_are_split_apart(tmp_path, paint, tiny):
    rows = [(paint(tmp_path / f"item{at}" / "main.png"), f"item {at}") for at in range(30)]
    write_csv(tmp_path / "captions.csv", ("image", "caption"), rows)
    task = make_task(compose([f"data.path={tmp_path}", "image=siglip2", f"image.weights={tiny}"]))
    assert [len(part.photos) for part in task.parts.values()] == [24, 3, 3]
