"""Messages and progress bars. They go to stderr, and to a listener if one is set."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Listener = Callable[[str, float | None], None]

QUIET_SECONDS = 0.5  # work that ends sooner shows no bar
LOG_SECONDS = 15  # between lines when stderr is not a terminal

_muted: ContextVar[bool] = ContextVar("muted", default=False)
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Also send this thread's progress to `listener(text, fraction done or None)`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def mute() -> None:
    """Show no bars from this thread, whose work is a part of one that has its own."""
    _muted.set(True)


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
    notify(message, None)


def notify(text: str, done: float | None) -> None:
    """Tell only the listener."""
    if listener := _listener.get():
        listener(text, done)


def report_skipped(reasons: Mapping[str, str]) -> None:
    for name, reason in reasons.items():
        say(f"Skipped {name}: {reason}.")


def track(items: Iterable[T], label: str, total: int) -> Iterator[T]:
    """Yield `items`, showing progress once they prove slow."""
    if total < 2 or _muted.get():
        yield from items
        return
    with ExitStack() as stack:
        show: Callable[[int], None] | None = None
        due = time.monotonic() + QUIET_SECONDS
        for done, item in enumerate(items, 1):
            yield item
            if (now := time.monotonic()) >= due or (show and done == total):
                show = show or stack.enter_context(_bar(label, total))
                show(done)
                notify(f"{label}: {done:,} of {total:,}", done / total)
                due = now + 0.2


@contextmanager
def _bar(label: str, total: int) -> Iterator[Callable[[int], None]]:
    if not sys.stderr.isatty():
        due = 0.0

        def log(done: int) -> None:
            nonlocal due
            if time.monotonic() >= due or done == total:
                print(f"{label}: {done:,}/{total:,}", file=sys.stderr, flush=True)
                due = time.monotonic() + LOG_SECONDS

        yield log
        return

    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total)
        yield lambda done: bar.update(task, completed=done)
