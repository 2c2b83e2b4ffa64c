"""One collection and some models, kept open for an app that many people use at once."""

import random
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml

from dmsm import DEFAULT_MODEL
from dmsm.captioning.captioner import Captioner
from dmsm.data.generated import generated_set
from dmsm.data.images import ImageInput, thumbnail
from dmsm.data.samples import SAMPLES, sample_folder
from dmsm.errors import DmsmError, suggest
from dmsm.files import StrPath
from dmsm.index.collection import Collection, Hit, Report, check_query, open_index
from dmsm.runtime.model import Model, load
from dmsm.runtime.runs import BANK, CATALOG
from dmsm.runtime.streams import parallel

T = TypeVar("T")

MAX_RESULTS = 500
REST = 50  # times as long as it took to find nothing changed, before looking again


class Workspace:
    """Without a `path` it holds the sample photos, or the data that a text model was trained on."""

    def __init__(
        self, path: StrPath | None, models: Sequence[str], index: StrPath | None = None
    ) -> None:
        self._kept: dict[tuple[str, str], Any] = {}
        self._locks: defaultdict[tuple[str, str], threading.Lock] = defaultdict(threading.Lock)
        self._index, self._reports = index, dict[str, tuple[float, Report]]()
        # The pretrained pair is there to compare with, and is downloaded only if it is used.
        self.names = list(dict.fromkeys([*models, DEFAULT_MODEL]))
        kinds = {
            name: "photos" if name == DEFAULT_MODEL else self.model(name).kind
            for name in self.names
        }
        self.kind = kinds[self.names[0]]
        if others := [name for name in models if kinds[name] != self.kind]:
            raise DmsmError(
                f"{others[0]} is another kind of model than {models[0]}. Open it apart."
            )
        self.names = [name for name in self.names if kinds[name] == self.kind]
        self.path = Path(path).absolute() if path else self._default_path()
        if not self.path.exists() or (self.kind == "photos" and not self.path.is_dir()):
            raise DmsmError(f"{self.path} is not there to search. Name your photos or documents.")
        self._samples = not path

    def _default_path(self) -> Path:
        if self.kind != "text":
            return sample_folder()
        run = self.model(self.names[0]).run
        assert run
        path = yaml.safe_load((run.folder / "config.yaml").read_bytes())["data"]["path"]
        return Path(path).absolute() if path else generated_set("text")

    def _once(self, kind: str, name: str, make: Callable[[], T]) -> T:
        if name not in self.names:
            raise DmsmError(f"The model {name!r} is not open. {suggest(name, self.names)}")
        with self._locks[kind, name]:
            if (kind, name) not in self._kept:
                self._kept[kind, name] = make()
        return self._kept[kind, name]

    def model(self, name: str) -> Model:
        return self._once("model", name, lambda: load(name))

    def captioner(self, name: str) -> Captioner:
        return self._once("captioner", name, lambda: Captioner(self.model(name)))

    def _collection(self, name: str) -> Collection:
        return self._once(
            "index", name, lambda: open_index(self.path, self.model(name), self._index)
        )

    def refresh(self, name: str) -> Report:
        """Index what has changed. Callers wait for one another, so each sees the whole."""
        collection = self._collection(name)
        with self._locks["refresh", name]:
            due, report = self._reports.get(name, (0.0, None))
            if report is None or time.monotonic() >= due:
                start = time.monotonic()
                report, end = collection.refresh(), time.monotonic()
                self._reports[name] = end + (0 if report.added else REST * (end - start)), report
        return report

    def search(self, name: str, query: str = "", k: int = 24, like: str | None = None) -> list[Hit]:
        """`like` is the id of a photo in the collection."""
        check_query(query, k, like)
        self.refresh(name)
        photo = self.photo(name, like) if like else None
        return self._collection(name).search(query, min(k, MAX_RESULTS), photo)

    def browse(self, name: str, count: int) -> list[str]:
        self.refresh(name)
        return self._collection(name).members.names(count)

    def photo(self, name: str, photo_id: str) -> Path:
        """The file of an indexed photo. No other id leads anywhere."""
        if not self._collection(name).members.holds(photo_id):
            raise DmsmError(f"There is no photo {photo_id!r} in the index.")
        return self.path / photo_id

    def thumbnails(self, images: Sequence[ImageInput], size: int) -> list[bytes | None]:
        """JPEGs, with None for a photo that has gone or broken since it was indexed."""

        def one(image: ImageInput) -> bytes | None:
            try:
                return thumbnail(image, size)
            except DmsmError:
                return None

        return list(parallel(one, images))

    def suggestions(self) -> list[str]:
        """Queries, or users, to try first."""
        run = None if self.names[0] == DEFAULT_MODEL else self.model(self.names[0]).run
        if self.kind == "views" and run:
            return run.read(CATALOG)["users"][:4]
        if self.kind == "text":
            return []
        if self._samples:
            return [text.lower().rstrip(".") for text in list(SAMPLES.values())[:3]] + [
                "outer space"
            ]
        if run:
            captions = [text for text in run.read(BANK) if len(text) < 60]
            return random.Random(0).sample(captions, min(3, len(captions)))
        return ["people smiling", "a sunset", "food on a table", "an animal"]

    def domains(self) -> list[str]:
        runs = [self.model(name).run for name in self.names]
        return sorted({domain for run in runs if run for domain in run.read(CATALOG)["domains"]})
