"""Documents, query-document pairs, click logs and BEIR folders."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dmsm.data import tables
from dmsm.data.splits import NAMES, split_of
from dmsm.errors import DmsmError, some
from dmsm.progress import say

PAIR_COLUMNS = {
    "query": ("query", "question", "anchor", "sentence1", "search", "searchterm"),
    "document": ("document", "doc", "positive", "passage", "answer", "sentence2", "text", "title"),
    "grade": ("clicks", "clicked", "click", "label", "relevance", "score"),
    "split": ("split",),
}
DOCUMENT_COLUMNS = {
    "id": ("id", "docid", "documentid", "queryid"),
    "text": (
        *("text", "document", "doc", "passage", "body", "content", "contents"),
        *("abstract", "description", "summary", "title"),
    ),
    "title": ("title",),
}
QREL_COLUMNS = {"query-id": ("queryid",), "corpus-id": ("corpusid",), "score": ("score",)}
_TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


@dataclass(frozen=True)
class TextPairs:
    """Row `i` says that document `pairs[i, 1]` answers query `pairs[i, 0]`, by `grades[i]`."""

    queries: list[str]
    documents: list[str]
    pairs: np.ndarray
    grades: np.ndarray
    splits: list[str | None]
    whole_corpus: bool = False  # whether every split is searched among all the documents

    @property
    def groups(self) -> list[str]:
        """What a split keeps together: each row's query."""
        return [self.queries[at] for at in self.pairs[:, 0]]

    def subset(self, keep: np.ndarray) -> "TextPairs":
        rows = np.flatnonzero(keep)
        asked, queries = np.unique(self.pairs[rows, 0], return_inverse=True)
        used, documents = np.unique(self.pairs[rows, 1], return_inverse=True)
        return TextPairs(
            [self.queries[i] for i in asked],
            self.documents if self.whole_corpus else [self.documents[i] for i in used],
            np.stack([queries, self.pairs[rows, 1] if self.whole_corpus else documents], 1),
            self.grades[rows],
            [self.splits[i] for i in rows],
            self.whole_corpus,
        )


def _only_table(folder: Path) -> Path:
    if len(files := tables.in_folder(folder)) != 1:
        raise DmsmError(f"{folder} has {len(files)} tables, and a text model reads one. Name it.")
    return files[0]


def documents_file(path: Path) -> Path:
    if not path.is_dir():
        return path
    return path / "corpus.jsonl" if (path / "corpus.jsonl").exists() else _only_table(path)


def read_documents(path: Path) -> dict[str, str]:
    """Texts by id. Without an id column they are numbered from 0, and a repeat is dropped."""
    path = documents_file(path)
    if path.suffix.lower() not in tables.SUFFIXES:
        return {str(number): line for number, line in tables.read_lines(path).items()}
    rows = list(tables.read_rows(path, DOCUMENT_COLUMNS, ["text"]))
    texts = [
        text
        if (text := row.text("text")).startswith(title := row.text("title"))
        else f"{title} {text}".strip()
        for row in rows
    ]
    if not any("id" in row.cells for row in rows):
        first: dict[str, str] = {}
        for number, text in enumerate(texts):
            first.setdefault(text, str(number))
        if repeats := len(texts) - len(first):
            say(f"{repeats:,} rows of {path} repeat an earlier document, which stands for them.")
        return {number: text for text, number in first.items()}
    ids = [row.required("id") for row in rows]
    if twice := [name for name, count in Counter(ids).items() if count > 1]:
        raise DmsmError(f"{path} uses an id more than once: {some(twice)}. Make them unique.")
    return dict(zip(ids, texts, strict=True))


def read_text_pairs(path: Path) -> TextPairs:
    if (path / "qrels").is_dir():
        return _beir(path)
    path = _only_table(path) if path.is_dir() else path
    queries: dict[str, int] = {}
    documents: dict[str, int] = {}
    pairs, splits, unclicked = [], [], 0
    for row in tables.read_rows(path, PAIR_COLUMNS, ["query", "document"]):
        query, document = row.required("query"), row.required("document")
        if "grade" in row.cells:
            grade = _TRUTH.get(row.text("grade").lower())
            if (row.number("grade") if grade is None else grade) <= 0:
                unclicked += 1
                continue
        pairs.append(
            (
                queries.setdefault(query, len(queries)),
                documents.setdefault(document, len(documents)),
            )
        )
        splits.append(split_of(row))
    if unclicked:
        say(f"{unclicked:,} rows of {path} have no click or a label of 0, and are left out.")
    if not pairs:
        raise DmsmError(f"{path} holds no query with a document that answers it.")
    return TextPairs(list(queries), list(documents), np.array(pairs), np.ones(len(pairs)), splits)


def _beir(folder: Path) -> TextPairs:
    queries, documents = read_documents(folder / "queries.jsonl"), read_documents(folder)
    query_at, document_at = ({name: at for at, name in enumerate(x)} for x in (queries, documents))
    pairs, grades, unknown = [], [], []
    splits: list[str | None] = []
    for file in tables.in_folder(folder / "qrels"):
        for row in tables.read_rows(file, QREL_COLUMNS, list(QREL_COLUMNS)):
            query, document = row.required("query-id"), row.required("corpus-id")
            if query not in query_at or document not in document_at:
                unknown.append(f"{query}-{document}")
            elif (grade := row.number("score")) > 0:
                pairs.append((query_at[query], document_at[document]))
                grades.append(grade)
                splits.append(NAMES.get(file.stem.lower(), "test"))
    if unknown:
        say(f"{len(unknown):,} judgments name an unknown id and are left out: {some(unknown)}.")
    if not pairs:
        raise DmsmError(f"{folder / 'qrels'} holds no .tsv with a relevant document.")
    texts = list(queries.values()), list(documents.values())
    return TextPairs(*texts, np.array(pairs), np.array(grades), list(splits), whole_corpus=True)
