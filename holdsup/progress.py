"""Progress bars and status messages, always on stderr."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[float], None]  # takes the amount of work just done
SECONDS_BETWEEN_LOG_LINES = 30


def print_status(text: str) -> None:
    """Print a line on stderr at once."""
    print(text, file=sys.stderr, flush=True)


def format_duration(seconds: float) -> str:
    """Write a rough length of time in seconds, minutes, hours or days."""
    hours = seconds / 3600
    if seconds < 120:
        return f"{math.ceil(seconds)} s"
    if hours < 2:
        return f"{seconds / 60:.0f} min"
    if hours < 72:
        return f"{hours:.1f} h"
    return f"{hours / 24:,.0f} days"


@contextmanager
def progress(title: str, total: float, in_bytes: bool = False, worth_showing: bool = True) -> Iterator[Advance]:
    """Show progress towards `total`, and yield a function that takes the amount of work just done.

    A terminal gets a bar, if the work is `worth_showing`. Otherwise a line is printed now and then, as suits a log.
    """
    if worth_showing and sys.stderr.isatty():
        with _progress_bar(title, total, in_bytes) as advance:
            yield advance
    else:
        yield _ProgressLog(title, total, in_bytes).advance


@contextmanager
def _progress_bar(title: str, total: float, in_bytes: bool) -> Iterator[Advance]:
    from rich import progress as bars
    from rich.console import Console

    columns = [bars.TextColumn("{task.description}", markup=False), bars.BarColumn()]
    if in_bytes:
        columns += [bars.DownloadColumn(), bars.TransferSpeedColumn()]
    else:
        columns.append(bars.TaskProgressColumn())
    columns.append(bars.TimeRemainingColumn())
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total)
        yield lambda amount: bar.advance(task, amount)


class _ProgressLog:
    """Progress as an occasional line with the share that is complete and the time that is left."""

    def __init__(self, title: str, total: float, in_bytes: bool) -> None:
        self.title = title
        self.total = total
        self.in_bytes = in_bytes
        self.completed = 0.0
        self.started_at = time.monotonic()
        self.printed_at = self.started_at

    def advance(self, amount: float) -> None:
        self.completed += amount
        now = time.monotonic()
        line_is_due = now - self.printed_at > SECONDS_BETWEEN_LOG_LINES
        if line_is_due and 0 < self.completed < self.total:
            self.printed_at = now
            self._print_line(elapsed_seconds=now - self.started_at)

    def _print_line(self, elapsed_seconds: float) -> None:
        per_second = self.completed / elapsed_seconds
        speed = f", {per_second / 1e6:.0f} MB/s" if self.in_bytes else ""
        minutes_left = (self.total - self.completed) / per_second / 60
        print_status(f"{self.title}: {self.completed / self.total:.0%}{speed}, {minutes_left:.1f} min left")
