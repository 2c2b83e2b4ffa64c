"""Two Ray workers on loopback. Each test runs in a process of its own, as a command does."""

import json
import subprocess
import sys

import pytest

import dmsm

KILLING = """
import json, os, pathlib, sys
import psutil, dmsm
from dmsm.index import cluster

photos, model, index, marker = sys.argv[1:]

def dying(encoder, items):
    def work(part):
        if any(os.fspath(item).endswith("17.png") for item in part) and not os.path.exists(marker):
            pathlib.Path(marker).touch()
            os.kill(os.getpid(), 9)
        return encoder.stream(part)

    for result in cluster.spread("local", work, items, 4):
        yield result
        for child in psutil.Process().children(recursive=True) if result[0] == 0 else ():
            try:
                sockets = child.net_connections()
                listening.update(s.laddr.ip for s in sockets if s.status == "LISTEN")
                programs.update(child.cmdline())
            except psutil.NoSuchProcess:
                pass

listening, programs = set(), set()
cluster.cores = lambda: 2
report = dmsm.open_index(photos, model, index)._refresh(dying)
print(json.dumps([report.total, sorted(listening), sorted(programs)]))
"""


def test_a_killed_worker_changes_nothing_and_the_cluster_stays_local(tmp_path, paint, tiny):
    for at in range(24):
        paint(tmp_path / "photos" / f"{at}.png")
    expected = dmsm.search(tmp_path / "photos", "a cat", k=99, model=tiny)
    arguments = [tmp_path / "photos", tiny, tmp_path / "index", tmp_path / "killed"]
    printed = subprocess.check_output([sys.executable, "-c", KILLING, *arguments])
    total, listening, programs = json.loads(printed)
    assert (tmp_path / "killed").exists()
    assert total == 24
    assert {address.removeprefix("::ffff:") for address in listening} == {"127.0.0.1"}
    assert not [program for program in programs if program.endswith("dashboard.py")]
    found = dmsm.search(
        tmp_path / "photos", "a cat", k=99, model=tiny, index=tmp_path / "index", refresh=False
    )
    assert found == expected


@pytest.mark.parametrize("command", ["index", "caption"])
def test_commands_give_the_single_process_results(cli, photos, tiny, tmp_path, command):
    (photos / "broken.jpg").write_text("no photo")
    (tmp_path / "mine.txt").write_text("a cat\na dog on the grass\nthe rocket\n")
    own = (
        ("--index", tmp_path / "index")
        if command == "index"
        else ("--candidates", tmp_path / "mine.txt")
    )
    arguments = [command, photos, "--model", tiny, "--json"]
    spread = json.loads(
        subprocess.check_output([sys.executable, "-m", "dmsm", *arguments, *own, "--ray", "local"])
    )
    if command == "index":
        assert spread == cli(*arguments)
    else:
        captioner, texts = dmsm.Captioner(tiny, generator=None), own[1].read_text().splitlines()
        best = [captioner(photos / row["image"], texts)[0] for row in spread]
        assert [(row["caption"], row["score"]) for row in spread] == [
            (c.caption, c.score) for c in best
        ]
        assert len(spread) == 4
