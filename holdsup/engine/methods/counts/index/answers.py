"""What an index is asked, what it answers, and the log of answers from which a count resumes."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Protocol


class TermAnswer(NamedTuple):
    """A term as an index finds it."""

    term: str
    token_ids: list[int]
    mentions_by_shard: list[int]

    @property
    def mentions(self) -> int:
        """The mentions in the whole index."""
        return sum(self.mentions_by_shard)


class PairAnswer(NamedTuple):
    """How often two terms meet, as an index reports it."""

    meetings: int
    approximate: bool


class Index(Protocol):
    """An infini-gram index, wherever it is."""

    facets: dict[str, str]

    def close(self) -> None:
        """Let go of its files or its connection."""

    def describe_work(self, questions: int, example: str) -> str:
        """Say what asking so many questions involves. `example` is one of the terms."""

    def count_tokens(self) -> int:
        """Return the size of the index in tokens, with one separator for each document."""

    def find_term(self, term: str) -> TermAnswer:
        """Tokenize a term, and count its mentions."""

    def count_pair(self, subject: TermAnswer, object: TermAnswer) -> PairAnswer:
        """Count the meetings of two terms."""


def term_answer(term: str, token_ids: list[int], segment_by_shard: list[tuple[int, int]]) -> TermAnswer:
    """Make an answer from what the engine's `find` gives, which is a range of each shard's suffix array."""
    return TermAnswer(term, token_ids, [end - start for start, end in segment_by_shard])


Question = tuple[str, ...]  # one term, or a subject and an object


class AnswerLog:
    """The answers so far. With a path, each is appended to that file as it comes, and read from there again."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._answers: dict[Question, Any] = {}
        if path and path.is_file():
            self._resume(path)

    def __contains__(self, question: Question) -> bool:
        return question in self._answers

    def get_or_ask(self, question: Question, ask: Callable[[], tuple[Any, ...]]) -> Any:
        """Return the fields of the logged answer, or call `ask` and log what it returns."""
        if question not in self._answers:
            self._answers[question] = ask()
            if self._path:
                with self._path.open("a", encoding="ascii") as file:
                    # The newline comes first, so that a line which a kill cut short never runs into the next.
                    file.write("\n" + json.dumps([question, self._answers[question]]))
        return self._answers[question]

    def _resume(self, path: Path) -> None:
        for line in path.read_bytes().splitlines():
            try:
                question, answer = json.loads(line)
            except ValueError:  # it was cut short, so its question is asked again
                continue
            self._answers[tuple(question)] = answer
