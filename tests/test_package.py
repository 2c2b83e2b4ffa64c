"""The manual's examples, run against a wheel that is installed outside the checkout."""

import ast
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from dmsm.data.generated import generated_set

ROOT = Path(__file__).parent.parent
LAYERS = ["data", "runtime", "index", "metrics", "evaluation", "captioning", "train", "cli"]


def blocks(language, *pages):
    text = "".join((ROOT / page).read_text("utf-8") for page in pages)
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The Python of an environment with only the wheel in it, which borrows the dependencies."""
    folder = tmp_path_factory.mktemp("installed")
    ignore = shutil.ignore_patterns(".*", "runs", "build", "*.egg-info")
    source, python = (
        shutil.copytree(ROOT, folder / "source", ignore=ignore),
        folder / "env/bin/python",
    )
    subprocess.run([sys.executable, "-m", "build", "-w", "-n", "-o", folder, source], check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "env"], check=True)
    [wheel], [site] = folder.glob("*.whl"), folder.glob("env/lib/*/site-packages")
    subprocess.run(
        [sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wheel], check=True
    )
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    shutil.rmtree(source)
    return python


def test_the_wheel_adds_only_its_two_packages(installed):
    [site] = installed.parent.parent.glob("lib/*/site-packages")
    assert {path.name for path in site.iterdir() if "." not in path.name} == {"dmsm", "towers"}
    for name in ("dmsm/py.typed", "towers/py.typed", "dmsm/ui/style.css", "*/licenses/LICENSE"):
        assert list(site.glob(name)), name


def test_the_manuals_examples_run(installed, tmp_path):
    (tmp_path / "conf").mkdir()  # a user's own, which must not be taken for the package's
    (tmp_path / "ui.py").write_text("raise SystemExit('not this one')")
    shapes = generated_set("photos")
    for name, count in (("photos", 30), ("few", 2)):
        (tmp_path / name).mkdir()
        for at in range(count):
            shutil.copy(shapes / f"{at:03}.png", tmp_path / name)
    rows = (shapes / "captions.csv").read_text().splitlines(keepends=True)
    (tmp_path / "photos/captions.csv").write_text("".join(rows[:61]))
    shutil.copy(generated_set("text") / "pairs.csv", tmp_path)
    shutil.copytree(generated_set("views"), tmp_path / "histories")
    where = {
        "cwd": tmp_path,
        "env": os.environ | {"PATH": f"{installed.parent}:{os.environ['PATH']}"},
    }

    lines = "".join(blocks("sh", "docs/training.md", "docs/commands.md")).splitlines()
    assert len(lines) > 10
    for line in lines:
        brief = ["train.min_steps=0", "train.epochs=2"] * ("dmsm.train" in line)
        subprocess.run([*shlex.split(line), *brief], check=True, **where)
    subprocess.run(
        [installed, "-c", "".join(blocks("python", "docs/python.md"))], check=True, **where
    )
    with subprocess.Popen(["dmsm", "ui", "photos"], stdout=subprocess.PIPE, **where) as app:
        greeting = app.stdout.readline()
        app.terminate()
    assert b"http://127.0.0.1" in greeting


def imports(path):
    nodes = [
        node
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.ImportFrom)
    ]
    return [node.module.split(".") for node in nodes if node.module and not node.level]


def test_imports_run_one_way():
    for path in ROOT.glob("towers/*.py"):
        assert not [module for module in imports(path) if module[0] == "dmsm"], path
    for path in ROOT.glob("ui/*.py"):
        assert not [module for module in imports(path) if module[0] == "dmsm" and module[1:]], path
    for at, layer in enumerate(LAYERS):
        for path in ROOT.glob(f"dmsm/{layer}/*.py"):
            later = [
                m for m in imports(path) if m[0] == "dmsm" and set(m[1:2]) & set(LAYERS[at + 1 :])
            ]
            assert not later, path
