"""Hashing a method's large inputs on a spare core, while the method is still loading."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from holdsup.digests import HashCache
from holdsup.errors import HoldsupError

STEP_BYTES = 2**24  # hashed between two looks at whether to stop
SWITCH_SECONDS = 1e-4  # Python's own 5 ms wait for the interpreter's lock is longer than hashing a block takes


@contextmanager
def hashing_early(hashes: HashCache, files: Sequence[Path]) -> Iterator[Callable[[Path, int], None]]:
    """Hash the files in a thread until the method first reads one, and yield the function that it tells of its reads.

    From then on hashing keeps pace with the reads, so that each part of a file comes from the disk once.
    """
    stopping = threading.Event()
    thread = threading.Thread(target=_hash_until, args=(stopping, hashes, files), daemon=True)
    usual_interval = sys.getswitchinterval()

    def stop_thread() -> None:
        if not stopping.is_set():
            stopping.set()
            thread.join()
            sys.setswitchinterval(usual_interval)

    def on_read(path: Path, end: int) -> None:
        stop_thread()
        hashes.hash_up_to(path, end)

    sys.setswitchinterval(SWITCH_SECONDS)
    thread.start()
    try:
        yield on_read
    finally:
        stop_thread()


def _hash_until(stopping: threading.Event, hashes: HashCache, files: Sequence[Path]) -> None:
    with suppress(HoldsupError, OSError):  # the method meets the same fault, and reports it
        for file in files:
            for start in range(0, file.stat().st_size, STEP_BYTES):
                if stopping.is_set():
                    return
                if hashes.cached(file):
                    break
                hashes.hash_up_to(file, start + STEP_BYTES)
