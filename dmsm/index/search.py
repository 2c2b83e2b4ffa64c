"""One-call forms of searching and embedding."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dmsm import DEFAULT_MODEL
from dmsm.data.folders import is_photo, photos_at
from dmsm.errors import DmsmError
from dmsm.files import StrPath
from dmsm.index.collection import Hit, check_query, open_index
from dmsm.index.store import Store
from dmsm.progress import report_skipped
from dmsm.runtime.model import ModelLike, Side, load

if TYPE_CHECKING:
    from dmsm.data.images import ImageInput


def search(
    path: StrPath,
    query: str | None = None,
    *,
    like: "ImageInput | None" = None,
    k: int = 10,
    model: ModelLike = DEFAULT_MODEL,
    index: StrPath | None = None,
    refresh: bool = True,
) -> list[Hit]:
    """Search a photo folder, or a file of documents, after bringing its index up to date."""
    check_query(query, k, like)
    collection = open_index(path, model, index)
    if refresh:
        report_skipped(collection.refresh().skipped)
    return collection.search(query, k, like)


def embed(
    path: StrPath, model: ModelLike = DEFAULT_MODEL, side: Side = "document"
) -> tuple[np.ndarray, np.ndarray]:
    """The ids and unit vectors of a folder's photos, or of a file's lines or documents."""
    path, model = Path(path), load(model)
    if model.kind == "photos" and (path.is_dir() or is_photo(path.name)):
        folder, names = photos_at(path)
        vectors, skipped = Store(model.image_encoder()).photos([folder / name for name in names])
        report_skipped({names[at]: reason for at, reason in skipped.items()})
        ids = np.array([name for at, name in enumerate(names) if at not in skipped])
    else:
        from dmsm.data.texts import read_documents

        texts = read_documents(path)
        vectors = Store(model.text_encoder(side)).texts(list(texts.values()))
        ids = np.array(list(texts)).astype(int if path.suffix.lower() == ".txt" else str)
    if not len(ids):
        raise DmsmError(f"{path} holds nothing to embed.")
    return ids, vectors
