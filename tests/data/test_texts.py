import pytest

from dmsm import DmsmError
from dmsm.data.interactions import read_interactions
from dmsm.data.texts import read_documents, read_text_pairs


def test_a_click_log_keeps_what_was_clicked(tmp_path, capsys):
    (path := tmp_path / "log.tsv").write_text("Query\tTitle\tClicks\nq\tyes\t3\nq\tno\t0\n")
    assert read_text_pairs(path).documents == ["yes"]
    assert "1 rows" in capsys.readouterr().err


def test_documents_keep_their_ids_and_titles(tmp_path):
    (path := tmp_path / "d.jsonl").write_text('{"_id": "x", "title": "Tea", "text": "is hot"}\n')
    assert read_documents(path) == {"x": "Tea is hot"}
    (path := tmp_path / "d.txt").write_text("first\n\nthird\n")
    assert read_documents(path) == {"0": "first", "2": "third"}


def test_histories_follow_time_and_doubtful_dates_are_refused(tmp_path):
    (tmp_path / "items.csv").write_text("item,title\na,A\nb,B\n")
    log = tmp_path / "interactions.csv"
    log.write_text("user,item,time\nu,a,2024-02-01\nu,b,2024-01-31 10:00\n")
    assert read_interactions(tmp_path).histories[0].tolist() == [1, 0]
    log.write_text("user,item,time\nu,a,01/02/2024\n")
    with pytest.raises(DmsmError, match=r"line 2.*2024-01-31"):
        read_interactions(tmp_path)
