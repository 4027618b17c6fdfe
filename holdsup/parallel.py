"""Mapping a function over tasks on threads, processes or a Dask cluster.

`parallel_map` is the one loop. Each kind of `Workers` only says how to start its pool and hand it a task.
"""

import gc
import os
import sys
import threading
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from typing import Any, TypeVar

from holdsup.errors import HoldsupError, first_line

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")
Function = Callable[[Any], Any]
Submit = Callable[[Any], Future[Any]]

HEAD_START = 12  # tasks that are handed out before the first result is asked for
MAX_FORKS = 8
CONNECT_SECONDS = 10
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)


def cores() -> int:
    """Count the cores that this process may use. Under SLURM that is fewer than the machine has."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Workers(ABC):
    """Somewhere to run tasks."""

    max_pending: int  # unfinished or uncollected tasks, above which no more are drawn

    @abstractmethod
    def start(self, function: Function) -> AbstractContextManager[Submit]:
        """Start the pool, and yield a function that hands it one task."""


@contextmanager
def parallel_map(
    function: Callable[[Task], Outcome], tasks: Iterable[Task], workers: Workers | None, ordered: bool = False
) -> Iterator[Iterator[tuple[Task, Outcome]]]:
    """Yield an iterator over each task with its result, as they finish or else in order.

    Work starts on entering. Tasks are drawn only a little ahead of the results, so they may come from a long
    stream. With no workers, the tasks run in this thread.
    """
    if workers is None:
        yield ((task, function(task)) for task in tasks)
        return
    remaining = iter(tasks)
    with workers.start(function) as submit:
        first_tasks = islice(remaining, min(HEAD_START, workers.max_pending))
        pending = {submit(task): task for task in first_tasks}

        def take_result() -> tuple[Task, Outcome]:
            future = next(iter(pending))
            if not ordered and not future.done():
                future = wait(pending, return_when=FIRST_COMPLETED).done.pop()
            return pending.pop(future), future.result()

        def oldest_is_done() -> bool:
            return bool(pending) and next(iter(pending)).done()

        def results() -> Iterator[tuple[Task, Outcome]]:
            for task in remaining:
                pending[submit(task)] = task
                while len(pending) > workers.max_pending or oldest_is_done():
                    yield take_result()
            while pending:
                yield take_result()

        yield results()


class Threads(Workers):
    """Threads of this process, for work that releases the interpreter's lock. One for each core, by default."""

    def __init__(self, count: int | None = None) -> None:
        self.count = count or cores()
        self.max_pending = self.count

    @contextmanager
    def start(self, function: Function) -> Iterator[Submit]:
        """Start the threads. On an interruption, running tasks are not waited for."""
        from concurrent.futures import ThreadPoolExecutor

        pool = ThreadPoolExecutor(self.count)
        try:
            yield lambda task: pool.submit(function, task)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


class Processes(Workers):
    """Fresh processes with one thread each, for long tasks that cannot keep several cores busy."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.max_pending = count

    @contextmanager
    def start(self, function: Function) -> Iterator[Submit]:
        """Start the processes. Unlike those of multiprocessing, loky's do not run the user's script again."""
        from joblib.externals.loky import ProcessPoolExecutor

        pool = ProcessPoolExecutor(self.count, env=dict.fromkeys(THREAD_VARIABLES, "1"))
        try:
            yield lambda task: pool.submit(function, task)
        finally:
            pool.shutdown(kill_workers=True)


class Forks(Workers):
    """Copies of this process, which start at once and inherit the function. Tasks and results are pickled."""

    max_pending = HEAD_START

    @classmethod
    def if_safe(cls) -> "Forks | None":
        """Return forks, or None where forking could deadlock or is not allowed."""
        multiprocessing = sys.modules.get("multiprocessing")
        in_daemon = multiprocessing is not None and multiprocessing.current_process().daemon
        has_threads = threading.active_count() > 1
        if sys.platform != "linux" or has_threads or in_daemon:
            return None
        return cls()

    @contextmanager
    def start(self, function: Function) -> Iterator[Submit]:
        """Fork the workers."""
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor

        pool = ProcessPoolExecutor(
            max_workers=min(MAX_FORKS, cores()),
            mp_context=multiprocessing.get_context("fork"),
            initializer=_prepare_fork,
            initargs=(function, os.getpid()),
        )
        try:
            yield lambda task: pool.submit(_call_inherited, task)
        finally:
            pool.shutdown(cancel_futures=True)


_inherited_function: Function  # set in each fork


def _prepare_fork(function: Function, parent_pid: int) -> None:
    global _inherited_function
    _inherited_function = function
    gc.freeze()  # collecting inherited objects would copy their pages
    gc.set_threshold(200_000)
    gc.enable()
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()


def _exit_with_parent(parent_pid: int) -> None:
    """End this fork when its parent has gone, since a killed parent cannot stop it."""
    while os.getppid() == parent_pid:
        threading.Event().wait(0.5)
    os._exit(1)


def _call_inherited(task: Any) -> Any:
    return _inherited_function(task)


class Cluster(Workers):
    """The workers of a Dask scheduler. The function, with all that it holds, is sent to them once."""

    max_pending = 1000

    def __init__(self, address: str) -> None:
        self.address = address

    @contextmanager
    def start(self, function: Function) -> Iterator[Submit]:
        """Connect to the scheduler."""
        try:
            from distributed import Client, KilledWorker
        except ImportError:
            raise HoldsupError("--cluster needs Dask", 'Install the extra: pip install ".[cluster]".') from None
        try:
            client = Client(self.address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            cause = f"no Dask scheduler answers at {self.address} ({first_line(error)})"
            raise HoldsupError(cause, "Start one with `dask scheduler`.") from None
        with client, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # A task and not scattered data, so that the scheduler can make it again when its worker dies.
            remote_function = client.submit(_Opaque.unwrap, _Opaque(function), pure=False)
            try:
                yield lambda task: _as_future(client.submit(_call_remote, remote_function, _Opaque(task), pure=False))
            except KilledWorker:
                raise HoldsupError("one task keeps killing its worker", "Give the workers more memory.") from None


def _as_future(dask_future: Any) -> Future[Any]:
    """Wrap a Dask future in an ordinary one. Dask's own executor takes a result for an error if its worker dies."""
    future: Future[Any] = Future()

    def fetch_result(finished: Any) -> None:
        try:
            future.set_result(finished.result())
        except BaseException as error:  # whoever asks for the result gets it, even a cancellation
            future.set_exception(error)

    dask_future.add_done_callback(fetch_result)
    return future


class _Opaque:
    """A box that Dask does not look into. It would search a tuple for keys, or take it for a task of its own."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def unwrap(self) -> Any:
        return self.value


def _call_remote(function: Function, task: _Opaque) -> Any:
    return function(task.value)
