"""Mistakes that a user can mend, and how a command reports them."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches


class DmsmError(Exception):
    """The message is one line that names the cause and the mend."""


class UnreadableImage(DmsmError):
    """One photo cannot be used. Work on many photos skips it and names it."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(name, reason)
        self.name, self.reason = name, reason

    def __str__(self) -> str:
        return f"Cannot read the image {self.name}: {self.reason}."


REPORTED = (DmsmError, OSError)


def explain(error: Exception) -> str:
    """One line about an error of a `REPORTED` kind."""
    if isinstance(error, OSError) and error.strerror:
        place = f": {os.fsdecode(error.filename)}" if error.filename else ""
        return f"{error.strerror}{place}. Mend that and run the command again."
    return " ".join(str(error).splitlines())


@contextmanager
def one_line_errors() -> Iterator[None]:
    """End a command on a user's mistake with one line and no traceback."""
    try:
        yield
    except BrokenPipeError:  # the reader, such as `head`, has what it wanted
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except REPORTED as error:
        sys.exit(f"Error: {explain(error)}")
    except KeyboardInterrupt:
        sys.exit(130)


def suggest(typed: str, known: Sequence[str]) -> str:
    """The sentence that follows "unknown ...": the near match, or else the choices."""
    if near := get_close_matches(typed, known, n=1):
        return f"Did you mean {near[0]!r}?"
    return f"Choose from {some(known, 12)}."


def some(names: Sequence[str], most: int = 5) -> str:
    """The first few names, and a count of the rest."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
