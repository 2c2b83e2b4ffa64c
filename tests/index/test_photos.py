import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dmsm
from dmsm.index import store
from dmsm.runtime.encoders import ImageEncoder


@pytest.fixture
def refresh(photos, tiny):
    def counts():
        report = dmsm.open_index(photos, tiny).refresh()
        return report.added, report.reused, report.removed, report.total

    assert counts() == (4, 0, 0, 4)
    return counts


def finds_itself(folder, model, name, **options):
    [hit] = dmsm.search(folder, like=folder / name, k=1, model=model, **options)
    return (hit.id, round(hit.score, 4)) == (name, 1)


def test_renaming_moving_and_copying_embed_nothing(photos, refresh, tiny):
    (photos / "a.jpg").rename(photos / "trip/renamed.jpg")
    shutil.copy(photos / "b.png", photos / "copy.png")
    assert refresh() == (0, 5, 1, 5)
    assert dmsm.open_index(photos.rename(photos.with_name("moved")), tiny).refresh().added == 0


def test_an_edit_is_noticed_even_under_the_old_date(photos, refresh, paint, tiny):
    before = (photos / "a.jpg").stat()
    paint(photos / "a.jpg", seed=1)
    os.utime(photos / "a.jpg", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert refresh() == (1, 3, 0, 4)
    assert finds_itself(photos, tiny, "a.jpg")


def test_a_deleted_photo_leaves_the_results_of_an_open_index(photos, tiny):
    (index := dmsm.open_index(photos, tiny)).refresh()
    assert len(index.search("anything", k=99)) == 4
    (photos / "a.jpg").unlink()
    dmsm.open_index(photos, tiny).refresh()
    assert {hit.id for hit in index.search("anything", k=99)} == {
        "b.png",
        "trip/c.jpg",
        "trip/d.jpg",
    }


def test_a_drive_that_comes_back_is_not_even_read(photos, refresh, monkeypatch):
    away = photos.rename(photos.with_name("away"))
    with pytest.raises(dmsm.DmsmError, match="drive"):
        refresh()
    photos.mkdir()  # a bare mount point
    assert refresh() == (0, 0, 4, 0)
    away.replace(photos)
    monkeypatch.setattr("dmsm.digests._read_digest", None)
    assert refresh() == (0, 4, 0, 4)


def test_bad_files_are_named_and_shift_nothing(cli, photos, tiny):
    whole = (photos / "a.jpg").read_bytes()
    for name, data in {
        "a0.jpg": whole[:-60],
        "a1.jpg": b"",
        "a2.jpg": b"text",
        "._a.jpg": b"x",
    }.items():
        (photos / name).write_bytes(data)
    (photos / "a3.jpg").symlink_to("nowhere")
    os.mkfifo(photos / "a4.jpg")
    report = cli("index", photos, "--model", tiny, "--json")
    assert sorted(entry["id"] for entry in report["skipped"]) == [f"a{n}.jpg" for n in range(5)]
    ids, vectors = dmsm.embed(photos, tiny)
    assert vectors == pytest.approx(dmsm.load(tiny).encode_image([photos / name for name in ids]))
    assert all(finds_itself(photos, tiny, name) for name in ids)


def test_any_name_works_and_loops_do_no_harm(cli, photos, paint, tiny):
    names = ["it's; [a] 100%, 猫.JPG", "-k.jpg", "two\nlines.jpg", ".hidden.jpg"]
    names += [os.fsdecode(b"caf\xe9.jpg")] if sys.platform == "linux" else []
    for name in names:
        paint(photos / name)
    paint(photos.parent / "outside.jpg")
    for link, target in {
        "trip/up": photos,
        "above": photos.parent,
        "self": "self",
        "again": "trip",
    }.items():
        (photos / link).symlink_to(target)
    hits = cli(
        "search", photos, "x", "-k", 99, "--model", tiny, "--index", photos / "index", "--json"
    )
    assert {hit["id"] for hit in hits} == {*names, "a.jpg", "b.png", "trip/c.jpg", "trip/d.jpg"}


def test_models_sharing_an_index_folder_never_share_vectors(photos, tiny, photo_run, tmp_path):
    for model in (tiny, photo_run, tiny):
        assert finds_itself(photos, model, "b.png", index=tmp_path / "index")
    assert sorted(path.name for path in photos.iterdir()) == ["a.jpg", "b.png", "trip"]


def test_empty_inputs_get_sensible_answers(cli, tmp_path, tiny):
    assert "no index" in cli("search", tmp_path, "x", "--model", tiny, "--no-refresh", fails=True)
    assert cli("search", tmp_path, "x", "--model", tiny, "--json") == []
    assert "empty" in cli("search", tmp_path, " ", "--model", tiny, fails=True)
    assert "at least 1" in cli("search", tmp_path, "x", "-k", 0, "--model", tiny, fails=True)


def test_a_kill_keeps_what_was_done(photos, tiny):
    code = f"""
import os, dmsm
from dmsm.index import store
store.COMMIT_SECONDS = 0
def dying(encoder, items):
    yield from enumerate(encoder.stream(items[:3]))
    os.kill(os.getpid(), 9)
dmsm.open_index({str(photos)!r}, {tiny!r})._refresh(dying)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == -9
    report = dmsm.open_index(photos, tiny).refresh()
    assert (report.added, report.total) == (1, 4)


def test_a_full_disk_is_one_line_and_the_rerun_resumes(cli, tmp_path, paint, tiny, monkeypatch):
    for at in range(200):
        paint(tmp_path / "many" / f"{at}.png")
    command = "index", tmp_path / "many", "--model", tiny, "--index", tmp_path / "index", "--json"
    connect = sqlite3.connect

    def cramped(*arguments, **options):
        (db := connect(*arguments, **options)).execute("PRAGMA max_page_count = 7")
        return db

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", cramped)
        patch.setattr(store, "COMMIT_SECONDS", 0)
        assert "disk" in cli(*command, fails=True)
    report = cli(*command)
    assert 0 < report["added"] < report["total"] == 200


def test_a_photo_edited_while_it_is_read_leaves_no_wrong_vector(photos, tiny, paint, monkeypatch):
    original, stream = (photos / "a.jpg").read_bytes(), ImageEncoder.stream
    with monkeypatch.context() as patch:
        patch.setattr(ImageEncoder, "stream", lambda *a: paint(photos / "a.jpg", 2) and stream(*a))
        assert list(dmsm.open_index(photos, tiny).refresh().skipped) == ["a.jpg"]
    (photos / "a.jpg").write_bytes(original)
    assert finds_itself(photos, tiny, "a.jpg")


def test_commands_at_once_corrupt_nothing(photos, tiny, tmp_path):
    command = [sys.executable, "-m", "dmsm", "search", photos, "a cat", "--model", tiny]
    command += ["--index", tmp_path / "index"]
    with ThreadPoolExecutor(4) as pool:
        printed = set(pool.map(subprocess.check_output, [command] * 4))
    assert [len(text.splitlines()) for text in printed] == [4]


def test_embed_numbers_lines_from_zero(cli, tmp_path, tiny):
    (tmp_path / "a.txt").write_text("a cat\n\na dog\n")
    cli("embed", tmp_path / "a.txt", "-o", tmp_path / "a.npz", "--model", tiny)
    with np.load(tmp_path / "a.npz") as file:
        assert (file["ids"].tolist(), file["vectors"].dtype) == ([0, 2], np.float32)
        assert np.linalg.norm(file["vectors"], axis=1) == pytest.approx(1)


def test_a_damaged_store_is_named_and_deleting_it_mends_the_index(photos, tiny, tmp_path):
    (index := dmsm.open_index(photos, tiny, tmp_path / "index")).refresh()
    index.store.path.write_bytes(b"rubbish" * 1000)
    with pytest.raises(dmsm.DmsmError, match=f"{index.store.path.name}.*Delete it"):
        index.refresh()
    index.store.path.unlink()
    assert index.refresh().added == len(index.search("a cat")) == 4
