"""Spreading work over Ray Data's workers, which must see the same files at the same paths."""

import logging
import os
import pickle  # only for results on their way back from a worker; nothing stored uses it
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from importlib.util import find_spec
from typing import Any
from unittest.mock import patch

from dmsm.errors import DmsmError
from dmsm.index.store import Spread
from dmsm.runtime.streams import batched, cores

Work = Callable[[Sequence[Any]], Iterable[Any]]

PHOTOS_A_TASK = 8
GPU_PACE = 16  # times as much in a task, which makes it worth an encoder's while to use the GPU
LOCAL = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system: use and bind only 127.0.0.1
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_BACKEND_LOG_LEVEL": "fatal",
}


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    if not find_spec("ray"):
        raise DmsmError("--ray needs dmsm installed with its [ray] extra.")
    os.environ.update(LOCAL if address == "local" else {"RAY_USAGE_STATS_ENABLED": "0"})

    import ray

    if ray.is_initialized():
        yield ray
        return
    quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    if address == "local":
        # Ray starts its API server even with the dashboard and usage reports off, and that
        # server queries the cloud providers' metadata addresses. So does looking for TPUs.
        with patch("ray._private.node.Node.start_api_server"):
            ray.init(
                "local",
                num_cpus=cores(),
                resources={"TPU": 0},
                include_dashboard=False,
                object_store_memory=2**28,
                _node_ip_address="127.0.0.1",
                **quiet,
            )
    else:
        try:
            ray.init(address, **quiet)
        except (ConnectionError, ValueError) as error:
            raise DmsmError(f"Cannot reach Ray at {address}: {error}") from None
    try:
        yield ray
    finally:
        ray.shutdown()


class _Worker:
    def __init__(self, work: Work) -> None:
        self.work = work

    def __call__(self, row: dict[str, bytes]) -> dict[str, bytes]:
        places, items = zip(*pickle.loads(row["task"]), strict=True)
        return {"done": pickle.dumps(list(zip(places, self.work(items), strict=True)))}


def spread(address: str, work: Work, items: Sequence[Any], batch: int) -> Iterator[tuple[int, Any]]:
    """Each item's position and result, in any order. A dead worker's tasks are run again."""
    with redirect_stdout(sys.stderr), _connected(address) as ray:  # Ray prints its notices
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        resources = ray.cluster_resources()
        gpus = int(resources.get("GPU", 0))
        parts = batched(enumerate(items), batch * (GPU_PACE if gpus else 1))
        tasks = [{"task": pickle.dumps(part)} for part in parts]
        results = ray.data.from_items(tasks, override_num_blocks=len(tasks)).map(
            _Worker,
            fn_constructor_args=(work,),
            compute=ray.data.ActorPoolStrategy(size=min(gpus or int(resources["CPU"]), len(tasks))),
            num_cpus=1,
            num_gpus=min(gpus, 1),
        )
        for part in results.iter_batches(batch_size=None, batch_format="pyarrow"):
            for done in part["done"].to_pylist():
                yield from pickle.loads(done)


def encode_on(address: str) -> Spread:
    """A `Store`'s way to encode on a cluster."""

    def encode(encoder: Any, items: Sequence[Any]) -> Iterable[tuple[int, Any]]:
        if encoder.quick:  # sending the texts would take longer than encoding them
            return enumerate(encoder.stream(items))
        return spread(address, encoder.stream, items, PHOTOS_A_TASK)

    return encode
