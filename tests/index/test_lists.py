"""Document search and recommendation."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import dmsm
from dmsm.data.generated import generated_set
from dmsm.data.interactions import read_interactions
from dmsm.index.keywords import Keywords, fuse
from dmsm.runtime.catalog import read_catalog
from dmsm.runtime.runs import Run
from dmsm.runtime.views import scorer_for

DOCUMENTS = ["budget red couch", "premium blue flashlight", "zebra crossing 斑马线", "the"]


def test_search_serves_the_fusion_that_evaluation_scores(tmp_path, text_run):
    (path := tmp_path / "documents.txt").write_text("\n".join(DOCUMENTS), "utf-8")
    model, query = replace(dmsm.load(text_run), bm25_weight=0.3), "cheap sofa 斑马"
    dense = model.encode_text(DOCUMENTS, "document") @ model.encode_text(query)[0]
    expected = fuse(dense, Keywords.build(DOCUMENTS).scores([query])[0], 0.3)
    hits = dmsm.search(path, query, model=model)
    assert [hit.text for hit in hits] == [DOCUMENTS[at] for at in np.argsort(-expected)]
    assert [hit.score for hit in hits] == pytest.approx(sorted(expected, reverse=True), abs=1e-5)
    assert len(dmsm.search(path, "the", model=model)) == 4  # BM25 has no term to go by


def test_only_changed_documents_are_embedded_again(cli, tmp_path, text_run):
    path, options = (
        tmp_path / "d.csv",
        ("--model", text_run, "--index", tmp_path / "index", "--json"),
    )
    path.write_text("id,text\na,red couch\nb,blue stroller\nc,green wrench\n")
    assert cli("index", path, *options)["added"] == 3
    path.write_text("id,text\nb,blue stroller\na,purple backpack\n")
    assert cli("index", path, *options) == {
        "added": 1,
        "reused": 1,
        "removed": 1,
        "total": 2,
        "skipped": [],
    }
    assert cli("search", path, "rucksack", *options)[0]["text"] == "purple backpack"


def test_liked_items_lead_to_the_same_hobby_in_another_domain(cli, views_run):
    liked = "--liked", "chess-guide-red", "chess-atlas-blue"
    hits = cli("recommend", "--model", views_run, *liked, "--domain", "gear", "-k", 5, "--json")
    assert [hit["id"].split("-")[0] for hit in hits] == ["pawn"] * 5


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_recommending_gives_the_scores_that_evaluation_uses(train_quickly, tmp_path, recipe):
    folder = train_quickly(tmp_path / "run", "model=mvdssm", f"recipe={recipe}", "text.width=32")
    catalog = read_catalog(run := Run.open(folder))
    for history in (np.array([5]), np.arange(70, 0, -1)):
        expected = scorer_for(run, catalog, catalog)([history])[0]
        hits = dmsm.recommend(folder, liked=[catalog.items[at] for at in history], k=20)
        assert [hit.score for hit in hits] == pytest.approx(
            expected[[catalog.items.index(hit.id) for hit in hits]], abs=1e-5
        )
    code = (
        f"import sys, dmsm; dmsm.recommend({str(folder)!r}, '0'); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_user_is_never_offered_what_they_have(cli, views_run):
    data = read_interactions(generated_set("views"))
    hits = cli("recommend", "--model", views_run, "--user", "0", "-k", 9999, "--json")
    assert {hit["id"] for hit in hits} == set(data.items) - {
        data.items[at] for at in data.histories[0]
    }
    assert "'gear'" in cli(
        "recommend", "--model", views_run, "--user", "0", "--domain", "gaer", fails=True
    )
