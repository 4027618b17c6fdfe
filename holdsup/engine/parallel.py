"""The same tasks on this machine's cores or on a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from holdsup.errors import HoldsupError, first_line

Name = TypeVar("Name")
Shared = TypeVar("Shared")
Task = TypeVar("Task")
Done = TypeVar("Done")
CONNECT_SECONDS = 10


def cores() -> int:
    """Those that this process may use: under SLURM, fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_tasks(
    function: Callable[[Shared, Task], Done],
    shared: Shared,
    tasks: Iterable[tuple[Name, Task]],
    workers: int | None = None,
    cluster: str | None = None,
) -> Iterator[tuple[Name, Done]]:
    """Yield each task's name and result as it finishes. Tasks are drawn only a little ahead of the work."""
    if cluster:
        yield from _on_cluster(function, shared, tasks, cluster)
        return
    workers = workers or cores()
    pool = ThreadPoolExecutor(workers)
    running: dict[Future[Done], Name] = {}
    try:
        for name, task in tasks:
            running[pool.submit(function, shared, task)] = name
            if len(running) > workers:
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    yield running.pop(future), future.result()
        for future, name in running.items():
            yield name, future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def in_order(function: Callable[[Task], Done], tasks: Iterable[Task]) -> Iterator[Done]:
    """Like `map`, on this machine's cores. Tasks are drawn only a little ahead of the results."""
    running: deque[Future[Done]] = deque()
    with ThreadPoolExecutor(workers := cores()) as pool:
        for task in tasks:
            running.append(pool.submit(function, task))
            if len(running) > workers:
                yield running.popleft().result()
        yield from (future.result() for future in running)


def _same(value: Any) -> Any:
    return value


def _on_cluster(
    function: Callable[[Shared, Task], Done], shared: Shared, tasks: Iterable[tuple[Name, Task]], address: str
) -> Iterator[tuple[Name, Done]]:
    import warnings

    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise HoldsupError("--cluster needs Dask", 'Install the extra: pip install ".[cluster]".') from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        cause = f"no Dask scheduler answers at {address} ({first_line(error)})"
        raise HoldsupError(cause, "Start one with `dask scheduler`.") from None
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        # A task and not scattered data, so that the scheduler can make it again when its worker dies.
        held = client.submit(_same, shared, pure=False)
        finished, names = as_completed(loop=client.loop), dict[Any, Name]()

        def collect() -> tuple[Name, Done]:
            future = next(finished)
            try:
                return names.pop(future), future.result()
            except KilledWorker:
                raise HoldsupError("one task keeps killing its worker", "Give the workers more memory.") from None

        for name, task in tasks:
            names[future := client.submit(_apply, function, held, _Opaque(task), pure=False)] = name
            finished.add(future)
            while finished.has_ready() or len(names) > 1000:
                yield collect()
        while names:
            yield collect()


class _Opaque:
    """Dask would search a tuple for keys, and take one that starts with a function for a task of its own."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _apply(function: Callable[[Any, Any], Any], shared: Any, task: _Opaque) -> Any:
    return function(shared, task.value)
