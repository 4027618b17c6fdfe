"""Mapping a function over many chunks on several cores, where that is safe, and otherwise in this process."""

import gc
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

Chunk = TypeVar("Chunk")
Done = TypeVar("Done")
MOST_WORKERS = 8
AHEAD = 12  # finished chunks that may wait in memory
_inherited: list[Any] = []


@contextmanager
def collector_paused() -> Iterator[None]:
    """While millions of tuples are made and kept, Python's collector would walk them all again and again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _begin(function: Callable[[Any], Any], chunks: Sequence[Any], parent: int) -> None:
    def end_with_parent() -> None:  # a killed parent cannot stop its workers
        while os.getppid() == parent:
            threading.Event().wait(0.5)
        os._exit(1)

    gc.freeze()
    gc.set_threshold(200_000)
    gc.enable()
    _inherited[:] = function, chunks
    threading.Thread(target=end_with_parent, daemon=True).start()


def _call(number: int) -> Any:
    return _inherited[0](_inherited[1][number])


@contextmanager
def mapped(function: Callable[[Chunk], Done], chunks: Sequence[Chunk], worth_it: bool) -> Iterator[Iterator[Done]]:
    """The results in order. Work starts on entering, and only the results are pickled."""
    # Other ways to start a process run the user's script again, and forking beside threads can deadlock.
    in_daemon = "multiprocessing" in sys.modules and sys.modules["multiprocessing"].current_process().daemon
    if not worth_it or sys.platform != "linux" or threading.active_count() > 1 or in_daemon:
        yield map(function, chunks)
        return
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    workers = min(MOST_WORKERS, len(os.sched_getaffinity(0)))
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _begin, (function, chunks, os.getpid()))
    try:
        waiting = [pool.submit(_call, number) for number in range(min(AHEAD, len(chunks)))]

        def results() -> Iterator[Done]:
            for number in range(AHEAD, AHEAD + len(chunks)):
                if number < len(chunks):
                    waiting.append(pool.submit(_call, number))
                yield waiting.pop(0).result()

        yield results()
    finally:
        pool.shutdown(cancel_futures=True)
