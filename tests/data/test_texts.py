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


def test_a_time_column_is_found_by_its_other_names(tmp_path):
    (tmp_path / "items.csv").write_text("item,title\na,A\nb,B\n")
    (log := tmp_path / "interactions.csv").write_text("user,item,created_at\nu,a,2\nu,b,1\n")
    assert read_interactions(tmp_path).histories[0].tolist() == [1, 0]
    log.write_text("user,item,time\nu,a,31.01.2024\n")
    with pytest.raises(DmsmError, match="2024-01-31"):
        read_interactions(tmp_path)


def test_a_title_does_not_hide_the_abstract(tmp_path):
    (tmp_path / "papers.csv").write_text("id,title,abstract\nx,Tea,is hot\n")
    (tmp_path / "._papers.csv").write_bytes(b"\0\xff")
    assert read_documents(tmp_path) == {"x": "Tea is hot"}


def test_beir_judgments_are_found_in_any_letter_case(tmp_path):
    for name in ("corpus.jsonl", "queries.jsonl"):
        (tmp_path / name).write_text('{"_id": 1, "text": "tea"}\n')
    (tmp_path / "qrels").mkdir()
    (tmp_path / "qrels" / "Dev.TSV").write_text("query-id\tcorpus-id\tscore\n1\t1\t2\n")
    (tmp_path / "qrels" / "._test.tsv").write_bytes(b"\0\xff")
    assert read_text_pairs(tmp_path).splits == ["val"]
    (tmp_path / "qrels" / "test.tsv").write_text("1\t1\t2\n")
    with pytest.raises(DmsmError, match="query-id and corpus-id and score"):
        read_text_pairs(tmp_path)
