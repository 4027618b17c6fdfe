"""Progress bars and remarks, always on stderr."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

QUIET_SECONDS = 30  # between lines when stderr is a log and not a terminal


def print_status(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def progress(
    title: str, total: float, in_bytes: bool = False, worth_showing: bool = True
) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the amount of work just done."""
    if worth_showing and sys.stderr.isatty():
        from rich import progress as bars
        from rich.console import Console

        amount = [bars.DownloadColumn(), bars.TransferSpeedColumn()] if in_bytes else [bars.TaskProgressColumn()]
        columns = [bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), *amount]
        with bars.Progress(
            *columns, bars.TimeRemainingColumn(), console=Console(stderr=True), transient=True, redirect_stdout=False
        ) as bar:
            task = bar.add_task(title, total=total)
            yield lambda amount: bar.advance(task, amount)
        return

    done, start = 0.0, time.monotonic()
    last = start

    def advance(amount: float) -> None:
        nonlocal done, last
        done += amount
        if (now := time.monotonic()) - last > QUIET_SECONDS and 0 < done < total:
            last, rate = now, done / (now - start)
            speed = f", {rate / 1e6:.0f} MB/s" if in_bytes else ""
            print_status(f"{title}: {done / total:.0%}{speed}, {(total - done) / rate / 60:.1f} min left")

    yield advance
