"""Who took which item, and what each item is."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from dmsm.data import tables
from dmsm.errors import DmsmError, some
from dmsm.progress import say

ITEM_COLUMNS = {
    "item": ("item", "itemid", "productid", "id"),
    "domain": ("domain", "view"),
    "title": ("title", "name", "text"),
    "category": ("category", "categories"),
}
INTERACTION_COLUMNS = {
    "user": ("user", "userid"),
    "item": ITEM_COLUMNS["item"][:-1],
    "time": ("time", "timestamp", "datetime", "eventtime", "createdat", "ts", "date"),
}


@dataclass(frozen=True)
class Interactions:
    items: list[str]
    titles: list[str]
    categories: list[str]
    domains: list[str]
    domain_of: np.ndarray  # for each item
    users: list[str]
    histories: list[np.ndarray]  # each user's distinct items, oldest first

    def text(self, item: int) -> str:
        return f"{self.titles[item]} {self.categories[item]}"

    @property
    def texts(self) -> list[str]:
        return list(map(self.text, range(len(self.items))))


def _table(folder: Path, stem: str) -> Path:
    for path in tables.in_folder(folder):
        if path.stem.lower() == stem:
            return path
    raise DmsmError(f"{folder} has no {stem}.csv; it needs interactions.csv and items.csv.")


def _time(row: tables.Row) -> float:
    text = row.required("time")
    if tables.NUMBER.fullmatch(text):
        return float(text)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise row.error(f"the time is {text!r}; write a number, or a date as 2024-01-31.") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def read_interactions(path: Path) -> Interactions:
    """`path` is a folder with `interactions` and `items` tables, or the first of them."""
    log = _table(path, "interactions") if path.is_dir() else path
    item_at: dict[str, int] = {}
    titles, categories, domain_names = [], [], []
    for row in tables.read_rows(_table(log.parent, "items"), ITEM_COLUMNS, ["item", "title"]):
        if (item := row.required("item")) in item_at:
            raise row.error(f"the item {item!r} is listed twice.")
        item_at[item] = len(item_at)
        titles.append(row.text("title"))
        categories.append(row.text("category"))
        domain_names.append(row.required("domain").lower() if "domain" in row.cells else "items")
    times: dict[str, dict[int, float]] = {}
    unknown = []
    for order, row in enumerate(tables.read_rows(log, INTERACTION_COLUMNS, ["user", "item"])):
        if (item := row.required("item")) not in item_at:
            unknown.append(item)
            continue
        when, taken = (
            _time(row) if "time" in row.cells else order,
            times.setdefault(row.required("user"), {}),
        )
        taken[item_at[item]] = min(when, taken.get(item_at[item], when))
    if unknown:
        say(f"{len(unknown):,} rows name an unlisted item and are left out: {some(unknown)}.")
    if not times:
        raise DmsmError(f"{log} holds no interaction with a listed item.")
    domains, domain_of = np.unique(domain_names, return_inverse=True)
    histories = [np.array(sorted(taken, key=taken.__getitem__)) for taken in times.values()]
    return Interactions(
        list(item_at), titles, categories, domains.tolist(), domain_of, list(times), histories
    )
