import subprocess
import sys

import pytest

COMMANDS = ["index", "search", "embed", "rank", "caption", "refit", "recommend", "ui"]


@pytest.mark.parametrize("command", [*COMMANDS, "eval captions", "eval retrieval"])
def test_help_shows_an_example(cli, command):
    assert f"Example: dmsm {command}" in cli(*command.split(), "--help")


@pytest.mark.parametrize("module", ["dmsm", "dmsm.train"])
def test_help_imports_nothing_heavy(module):
    command = [sys.executable, "-X", "importtime", "-m", module, "--help"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not {"numpy", "torch", "gradio"} & {
        line.split("|")[-1].strip() for line in log.splitlines()
    }


def test_mistakes_are_one_line(cli, photos, tiny, text_run):
    assert "not a model" in cli("search", photos, "x", "--model", "runs/none", fails=True)
    assert "--help" in cli("search", photos, "x", "--modle", fails=True)
    assert "none.jpg" in cli("rank", "none.jpg", "a cat", "--model", tiny, fails=True)
    assert "searches documents" in cli(
        "rank", photos / "a.jpg", "x", "--model", text_run, fails=True
    )
    assert "none.csv" in cli("eval", "captions", "none.csv", "--references", "none.csv", fails=True)
    assert "password" in cli("ui", photos, "--model", tiny, "--host", "0.0.0.0", fails=True)


def test_bare_paths_are_for_a_pipe(cli, photos, tiny):
    search = "search", photos, "--like", photos / "b.png", "-k", 1, "--model", tiny
    assert cli(*search, "--paths") == f"{photos / 'b.png'}\n"
    assert cli(*search, "-0") == f"{photos / 'b.png'}\0"
