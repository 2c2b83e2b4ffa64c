"""Using every core: one single-threaded stream each beats one job spread over all of them."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from itertools import chain, islice
from typing import TypeVar

from dmsm.progress import mute

T = TypeVar("T")
R = TypeVar("R")

MAX_STREAMS = 16  # each holds a decoded photo and a network's activations

_streaming: ContextVar[bool] = ContextVar("streaming", default=False)


def cores() -> int:
    """The cores that this process may use; `OMP_NUM_THREADS` lowers it, as schedulers expect."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(allowed or 1, int(limit) if limit.isdigit() else MAX_STREAMS))


def threads() -> int:
    """How many threads one network call should use, here."""
    return 1 if _streaming.get() else cores()


def _in_stream(work: Callable[[T], R], item: T) -> R:
    _streaming.set(True)
    mute()
    return work(item)


def parallel(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map`, in order, on all cores, and only a few items ahead of the consumer."""
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2 or threads() == 1:
        yield from map(work, chain(first, items))
        return
    pool = ThreadPoolExecutor(cores())
    pending: deque[Future[R]] = deque()
    try:
        for item in chain(first, items):
            pending.append(pool.submit(copy_context().run, _in_stream, work, item))
            if len(pending) > 2 * cores():
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    items = iter(items)
    while batch := list(islice(items, size)):
        yield batch
