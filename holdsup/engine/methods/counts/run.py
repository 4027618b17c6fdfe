"""Counting a whole corpus: tasks on every core or on a cluster, added up by step, resumable."""

import io
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from holdsup.engine.corpora.corpus import Corpus, open_corpus
from holdsup.engine.corpora.finding import passed_over
from holdsup.engine.corpora.units import Task
from holdsup.engine.methods.counts.imported import import_counts
from holdsup.engine.methods.counts.samples import readable
from holdsup.engine.methods.counts.scanner import Scanner
from holdsup.engine.methods.counts.spec import CountConfig
from holdsup.engine.methods.counts.tables import count_result
from holdsup.engine.methods.counts.terms import read_wanted
from holdsup.errors import HoldsupError
from holdsup.files import write_atomically
from holdsup.metrics import Metric
from holdsup.parallel import Cluster, Threads, parallel_map
from holdsup.progress import print_status, progress
from holdsup.results import Result

SAVE_SECONDS = 20
Reading = Callable[[Path, int], None]


def run_count(config: CountConfig, work: Path | None = None, reading: Reading | None = None) -> Result:
    """With a `work` folder, a killed count resumes. `reading` hears how far each file is about to be read."""
    if config.table:
        return import_counts(config)
    wanted, corpus = read_wanted(config), open_corpus(config)
    config = replace(config, **vars(corpus.config))
    if config.tokenizer and (first := next(corpus.batches(), None)):
        print_status(f"The tokens begin: {readable(corpus.vocabulary.spell(first.ids[:60]))[:100]}…")
    scanner = Scanner(wanted.terms, wanted.pairs, corpus.vocabulary, config.ignore_case)
    edges = np.cumsum([len(wanted.terms), len(wanted.terms), len(wanted.facts), 2])
    sums = _add_up(config, corpus, scanner, edges[-1], work, reading).cumsum(0)
    mentions, units, pairs, totals = np.split(sums, edges[:-1], axis=1)
    if not totals[-1].all() and any(config.steps or [1]):
        raise HoldsupError("the corpus is empty", "Check the path.", config.corpus[0])

    result = count_result(wanted, config.steps, mentions, units, pairs)
    result.notes += passed_over(config)
    size = "tokens" if config.tokenizer else "bytes"
    result.metrics = {"units": Metric.of(totals[-1, 0]), size: Metric.of(totals[-1, 1]), **result.metrics}
    result.facets = {"corpus": corpus.name, "unit": corpus.unit, "case": "ignored" if config.ignore_case else "kept"}
    result.facets |= {"run": config.run} if config.run else {}
    sizes = result.tables["terms"][["step"]].drop_duplicates(ignore_index=True)
    result.tables = {**result.tables, "totals": sizes.assign(units=totals[:, 0], **{size: totals[:, 1]})}
    return result


def _count(scanner: Scanner, numbered_task: tuple[int, Task]) -> np.ndarray:
    _, task = numbered_task
    return np.concatenate(scanner.count(task.read()))


def _add_up(
    config: CountConfig, corpus: Corpus, scanner: Scanner, width: int, work: Path | None, reading: Reading | None
) -> np.ndarray:
    """[steps, width]: what was first seen by each step."""
    tasks = corpus.tasks
    sums, done = np.zeros((len(config.steps) or 1, width), np.int64), np.zeros(len(tasks), bool)
    plan = np.array([(task.weight, task.bucket) for task in tasks])
    saved = work / "sums.npz" if work else None
    if saved and saved.is_file():
        with np.load(saved) as before:
            if np.array_equal(before["plan"], plan):
                sums, done = before["sums"], before["done"]
                print_status(f"Resuming: {done.sum()} of {len(done)} parts are already counted.")

    def pending() -> Iterator[tuple[int, Task]]:
        for number in np.flatnonzero(~done).tolist():
            for path, end in tasks[number].reaches if reading else ():
                reading(path, end)  # type: ignore[misc]
            yield number, tasks[number]

    last = time.monotonic()
    workers = Cluster(config.cluster) if config.cluster else Threads(config.workers)
    with (
        progress(f"count {corpus.name}", plan[~done, 0].sum() if tasks else 0, in_bytes=True) as advance,
        parallel_map(partial(_count, scanner), pending(), workers) as results,
    ):
        for (number, _), counts in results:
            sums[tasks[number].bucket] += counts
            done[number] = True
            advance(tasks[number].weight)
            if saved and time.monotonic() - last > SAVE_SECONDS:
                np.savez(buffer := io.BytesIO(), sums=sums, done=done, plan=plan)
                write_atomically(saved, buffer.getvalue())
                last = time.monotonic()
    return sums
