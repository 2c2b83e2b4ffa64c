"""Opening the SQLite files of the cache and of an index."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from dmsm.errors import DmsmError

FORMAT = 1
WAIT_SECONDS = 600  # for another command's transaction
COMMIT_SECONDS = 1.0  # the most work that a kill can lose
_PARAMETERS = 900  # in one statement


@contextmanager
def connect(path: Path, schema: str) -> Iterator[sqlite3.Connection]:
    """A connection for one thread. Leaving the block commits; an error rolls back."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=WAIT_SECONDS)) as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise DmsmError(f"{path} was written by a newer dmsm. Upgrade dmsm to use it.")
            if version == 0:
                stamp = f"PRAGMA user_version = {FORMAT}"
                db.executescript(f"BEGIN IMMEDIATE; {schema}; {stamp}; COMMIT")
            with db:
                yield db
    except sqlite3.DatabaseError as error:
        damaged = not isinstance(error, sqlite3.OperationalError)
        mend = "Delete it" if damaged else "See that its disk has room and can be written,"
        raise DmsmError(f"Cannot use {path}: {error}. {mend} and run this again.") from None


def select_in(db: sqlite3.Connection, query: str, values: Sequence[Any]) -> Iterator[Any]:
    """The rows of a query whose `({})` stands for any number of `values`."""
    for start in range(0, len(values), _PARAMETERS):
        part = values[start : start + _PARAMETERS]
        yield from db.execute(query.format(",".join("?" * len(part))), part).fetchall()
