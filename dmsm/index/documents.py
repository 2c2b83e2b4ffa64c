"""A file of documents, searched by a text model with BM25 fused in."""

import json
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from dmsm.data.texts import documents_file, read_documents
from dmsm.digests import file_digest, text_digest
from dmsm.files import remove, replacing, write_text
from dmsm.index.collection import Collection, Hit, Report, best
from dmsm.index.keywords import Keywords, fuse
from dmsm.index.store import Spread

FUSED = 500  # from the top of each of the two rankings


@lru_cache(maxsize=4)
def _edition(folder: Path) -> tuple[dict[str, str], Keywords | None]:
    documents = json.loads((folder / "documents.json").read_bytes())
    return documents, Keywords.load(folder) if documents else None


class Documents(Collection):
    """Each edition of the file has a folder with its texts and their BM25 index."""

    def _current(self) -> Path:
        return self.folder / (self.folder / "edition").read_text()

    def _refresh(self, spread: Spread) -> Report:
        digest = file_digest(documents_file(self.path), self.store.home)
        edition, stale = self.folder / f"edition-{digest.hex()}", self.members.stamps()
        previous = self._current() if (self.folder / "edition").exists() else None
        if previous == edition and stale:
            return Report(0, len(stale), 0, len(stale))
        documents = read_documents(self.path)
        digests = {name: text_digest(text) for name, text in documents.items()}
        new = self.store.missing({digests[name]: text for name, text in documents.items()})
        self.store.add(new, "Embedding documents", spread)
        if not edition.exists():
            with replacing(edition) as draft:
                write_text(draft / "documents.json", json.dumps(documents))
                if documents:
                    Keywords.build(list(documents.values())).save(draft)
        rows = [(name, text_digest(name) + digest, digest) for name, digest in digests.items()]
        fresh = [row for row in rows if not stale.pop(row[1], None)]
        removed = self.members.update(stale.values(), fresh)
        write_text(self.folder / "edition", edition.name)
        for old in set(self.folder.glob("edition-*")) - {edition, previous}:  # a search may hold it
            remove(old)
        added = sum(digest in new for digest in digests.values())
        return Report(added, len(rows) - added, removed, len(rows))

    def _search(self, query: str, vector: np.ndarray, k: int) -> list[Hit]:
        documents, keywords = _edition(self._current())
        if not keywords:
            return []
        names, lexical, count = list(documents), keywords.scores([query])[0], k + FUSED
        top = np.argpartition(-lexical, min(count, len(names)) - 1)[:count]
        dense = self.members.nearest(vector, count) | self.members.scores(
            vector, (names[i] for i in top)
        )
        places = [at for at, name in enumerate(names) if name in dense]
        cosines = np.array([dense[names[at]] for at in places])
        fused = fuse(cosines, lexical[places], self.model.bm25_weight).tolist()
        hits = best({names[at]: score for at, score in zip(places, fused, strict=True)}, k)
        return [replace(hit, text=documents[hit.id]) for hit in hits]
