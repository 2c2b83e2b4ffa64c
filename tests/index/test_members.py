"""The compressed search, against the exact one."""

from types import SimpleNamespace

import numpy as np
import pytest

from dmsm.index import members as module
from dmsm.index.collection import best
from dmsm.index.members import Members
from dmsm.index.store import Store

RANDOM = np.random.default_rng(0)
VECTORS = (RANDOM.standard_normal((6000, 64)) * np.linspace(1, 0.2, 64) + 1).astype(np.float32)
QUERIES = RANDOM.standard_normal((20, 64), np.float32)


@pytest.fixture
def members(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "EXACT_UP_TO", 1000)
    monkeypatch.setattr(module, "UNCODED_UP_TO", 100)
    store = Store(
        SimpleNamespace(fingerprint="made-up", stream=lambda rows: VECTORS[rows]), tmp_path
    )
    store.add({b"%d" % at: at for at in range(len(VECTORS))}, "")
    return Members(tmp_path, store)


def hold(members, rows):
    stamps = members.stamps()
    fresh = [(str(at), b"%d" % at, b"%d" % at) for at in rows if not stamps.pop(b"%d" % at, None)]
    members.update(stamps.values(), fresh)
    members.compress(len(rows))


def recall(members, rows):
    rows, found = np.array(rows), 0
    for query in QUERIES:
        hits = best(members.nearest(query, 10), 10)
        assert [hit.score for hit in hits] == pytest.approx(
            VECTORS[[int(h.id) for h in hits]] @ query, abs=1e-4
        )
        found += len(
            {int(hit.id) for hit in hits} & set(rows[np.argsort(VECTORS[rows] @ -query)[:10]])
        )
    return found / (10 * len(QUERIES))


def test_search_stays_right_as_a_collection_grows_and_shrinks(members, tmp_path):
    for rows in (
        range(900),
        range(4000),
        range(4500),
        range(500, 4510),
        range(3000, 6000),
        range(9, 500),
    ):
        hold(members, rows)
        assert (tmp_path / "codes.npz").exists() == (len(rows) > 1000)
        assert recall(members, rows) >= (0.97 if len(rows) > 1000 else 1)


def test_a_very_large_collection_is_searched_in_part_with_little_loss(members, monkeypatch):
    monkeypatch.setattr("dmsm.index.codes.SCANNED_VECTORS", 2000)
    hold(members, range(6000))
    index = members._current().codes.index
    assert index.nprobe * 3 == index.nlist
    assert recall(members, range(6000)) >= 0.9


def test_ten_more_photos_are_found_without_a_rebuild(members, tmp_path):
    hold(members, range(4000))
    before = (tmp_path / "codes.npz").stat().st_mtime_ns
    hold(members, range(4010))
    assert (tmp_path / "codes.npz").stat().st_mtime_ns == before
    assert "4005" in members.nearest(VECTORS[4005] - VECTORS.mean(0), 50)
    assert len(members.nearest(QUERIES[0], 5000)) == 4010


def test_on_macos_faiss_stays_out_of_a_process_that_has_torch(members, monkeypatch):
    hold(members, range(4000))
    monkeypatch.setattr(module, "openmp_clash", lambda library: library == "torch")
    monkeypatch.setattr("dmsm.index.codes.Codes", None)
    assert recall(members, range(4000)) == 1
