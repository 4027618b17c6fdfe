"""Counting a whole corpus: tasks run on every core or on a cluster, and their counts are added up by step."""

import io
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from holdsup.engine.corpora.corpus import Corpus, open_corpus
from holdsup.engine.corpora.units import ReadTask
from holdsup.engine.methods.counts.imported import import_counts
from holdsup.engine.methods.counts.index.counting import count_in_index
from holdsup.engine.methods.counts.preview import printable_text
from holdsup.engine.methods.counts.scanner import Scanner, Tally
from holdsup.engine.methods.counts.spec import CountConfig
from holdsup.engine.methods.counts.tables import count_facets, count_result, step_column
from holdsup.engine.methods.counts.terms import CountTargets, read_targets
from holdsup.errors import HoldsupError
from holdsup.files import write_atomically
from holdsup.metrics import Metric
from holdsup.parallel import Cluster, Threads, parallel_map
from holdsup.progress import print_status, progress
from holdsup.results import Result

SAVE_SECONDS = 20
OPENING_TOKENS = 60  # of token data, that are decoded and shown
OPENING_CHARACTERS = 100
OnRead = Callable[[Path, int], None]


def run_count(config: CountConfig, work: Path | None = None, on_read: OnRead | None = None) -> Result:
    """Count terms and pairs in a corpus, ask an index for them, or import a table of counts.

    With a `work` folder, a killed count resumes. `on_read` is called with a file and a byte offset when the file is
    about to be read that far.
    """
    if config.table:
        return import_counts(config)
    if config.index:
        return count_in_index(config, work)
    targets = read_targets(config)
    corpus = open_corpus(config)
    config = replace(config, **vars(corpus.config))  # with what the format or the training run fixes
    if config.tokenizer:
        _show_opening(corpus)

    scanner = Scanner(targets.terms, targets.pairs, corpus.vocabulary, config.ignore_case)
    sums = RunningSums(targets, corpus.tasks, step_count=len(config.steps) or 1, work=work)
    _count_remaining_tasks(config, corpus, scanner, sums, on_read)
    tally = sums.cumulative()
    units_read, size_read = tally.totals.T
    only_step_zero = config.steps == (0,)
    if (units_read[-1] == 0 or size_read[-1] == 0) and not only_step_zero:
        raise HoldsupError("the corpus is empty", "Check the path.", config.corpus[0])

    result = count_result(targets, config.steps, tally.mentions, term_units=tally.units, pair_units=tally.pairs)
    size_name = "tokens" if config.tokenizer else "bytes"
    totals = pd.DataFrame({"step": step_column(config.steps), "units": units_read, size_name: size_read})
    result.metrics = {"units": Metric.of(units_read[-1]), size_name: Metric.of(size_read[-1]), **result.metrics}
    result.facets = count_facets(config, corpus.name, corpus.unit)
    result.tables = {**result.tables, "totals": totals}
    result.notes += corpus.notes
    return result


def _show_opening(corpus: Corpus) -> None:
    """Print the first tokens as text, where a wrong tokenizer or type is plain to see."""
    first_batch = next(corpus.batches(), None)
    if first_batch is not None:
        text = printable_text(corpus.vocabulary.to_bytes(first_batch.ids[:OPENING_TOKENS]))
        print_status(f"The tokens begin: {text[:OPENING_CHARACTERS]}…")


class RunningSums:
    """The counts of the tasks finished so far. With a work folder they are saved now and then, and resumed."""

    def __init__(self, targets: CountTargets, tasks: list[ReadTask], step_count: int, work: Path | None) -> None:
        self._tasks = tasks
        # A row holds the fields of a Tally end to end, for what that step is the first to have seen.
        field_widths = [len(targets.terms), len(targets.terms), len(targets.pairs), 2]
        self._field_ends = np.cumsum(field_widths)
        self._sums = np.zeros((step_count, sum(field_widths)), np.int64)
        self._is_finished = np.zeros(len(tasks), bool)
        # Saved sums serve only if the corpus is still cut into the same tasks.
        self._plan = np.array([(task.disk_bytes, task.step_index) for task in tasks])
        self._path = work / "sums.npz" if work else None
        self._resume()
        self._last_saved = time.monotonic()

    def remaining_tasks(self) -> list[tuple[int, ReadTask]]:
        """Return the tasks that are not yet counted, each after its number."""
        return [(number, self._tasks[number]) for number in np.flatnonzero(~self._is_finished).tolist()]

    def add(self, task_number: int, counts: np.ndarray) -> None:
        """Add the counts of one task, and save the sums if that is due."""
        self._sums[self._tasks[task_number].step_index] += counts
        self._is_finished[task_number] = True
        if self._path and time.monotonic() - self._last_saved > SAVE_SECONDS:
            buffer = io.BytesIO()
            np.savez(buffer, sums=self._sums, done=self._is_finished, plan=self._plan)
            write_atomically(self._path, buffer.getvalue())
            self._last_saved = time.monotonic()

    def cumulative(self) -> Tally:
        """Return the counts up to each step. Every field has a row for each step."""
        return Tally(*np.split(self._sums.cumsum(axis=0), self._field_ends[:-1], axis=1))

    def _resume(self) -> None:
        if self._path is None or not self._path.is_file():
            return
        with np.load(self._path) as saved:
            if np.array_equal(saved["plan"], self._plan):
                self._sums = saved["sums"]
                self._is_finished = saved["done"]
                print_status(f"Resuming: {self._is_finished.sum()} of {len(self._tasks)} parts are already counted.")


def _count_remaining_tasks(
    config: CountConfig, corpus: Corpus, scanner: Scanner, sums: RunningSums, on_read: OnRead | None
) -> None:
    remaining = sums.remaining_tasks()
    remaining_bytes = sum(task.disk_bytes for _, task in remaining)

    def announced_tasks() -> Iterator[tuple[int, ReadTask]]:
        for number, task in remaining:
            if on_read:
                for extent in task.extents:
                    on_read(extent.path, extent.end_byte)
            yield number, task

    workers = Cluster(config.cluster) if config.cluster else Threads(config.workers)
    with (
        progress(f"count {corpus.name}", remaining_bytes, in_bytes=True) as advance,
        parallel_map(partial(_count_task, scanner), announced_tasks(), workers) as results,
    ):
        for (number, task), counts in results:
            advance(task.disk_bytes)
            sums.add(number, counts)


def _count_task(scanner: Scanner, numbered_task: tuple[int, ReadTask]) -> np.ndarray:
    """Count one task, and return the fields of its tally end to end."""
    _, task = numbered_task
    return np.concatenate(scanner.count(task.read()))
