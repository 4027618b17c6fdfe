"""Every kind of worker gives what a plain loop gives."""

import itertools
import sys

import pytest

from holdsup.parallel import Forks, Processes, Threads, parallel_map

WORKERS = [None, Threads(3), Processes(2), *([Forks()] if sys.platform == "linux" else [])]
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.mark.parametrize("workers", WORKERS, ids=lambda workers: type(workers).__name__)
def test_results_and_errors(workers):
    plain = [(number, number**2) for number in range(40)]
    with parallel_map(lambda number: number**2, range(40), workers, ordered=True) as results:
        assert list(results) == plain
    with parallel_map(lambda number: number**2, range(40), workers) as results:
        assert sorted(results) == plain
    with pytest.raises(ZeroDivisionError), parallel_map(lambda number: 1 / number, [2, 1, 0], workers) as results:
        list(results)


def test_tasks_are_drawn_only_a_little_ahead():
    endless = itertools.count()
    with parallel_map(str, endless, Threads(2), ordered=True) as results:
        assert [text for _, text in itertools.islice(results, 5)] == list("01234")
    assert next(endless) <= 8
