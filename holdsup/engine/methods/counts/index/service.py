"""An index that a server holds, asked through infini-gram's web API."""

import re
from functools import partial
from typing import Any

from holdsup.engine.methods.counts.index.answers import PairAnswer, TermAnswer, term_answer
from holdsup.engine.methods.counts.index.client import Client, Reply
from holdsup.engine.methods.counts.index.location import PUBLIC_NAME, is_public, server_address
from holdsup.engine.methods.counts.spec import CountConfig
from holdsup.errors import HoldsupError
from holdsup.progress import format_duration

MAX_PUBLIC_RATE = 10
MAX_PUBLIC_SAMPLE = 500_000
# The server cuts a query at " AND " and " OR ". It leaves alone a piece that starts with the bare word.
SPACE_BEFORE_OPERATOR = re.compile(r" (?=(?:AND|OR) )")
MAX_NUMBER = 2**53
SLOW_REPLY_SECONDS = 2


class ServedIndex:
    """An index on infini-gram's public service, or on a server that speaks the same API."""

    def __init__(self, config: CountConfig) -> None:
        assert config.index
        address = server_address(config)
        if config.tokenizer:
            remedy = "Leave out --tokenizer, since a server uses its own; or check the path of the index."
            raise HoldsupError(f"there is no folder '{config.index}', so that is an index on a server", remedy)
        if is_public(address):
            _require_public_limits(config)
        self._config = config
        self._client = Client(address, config.rate)
        self.facets = {"corpus": config.index, "server": "public" if is_public(address) else "own"}
        if name := PUBLIC_NAME.fullmatch(config.index):  # one corpus may be indexed with several tokenizers
            self.facets["corpus_fingerprint"] = name["corpus"]

    def close(self) -> None:
        """Close the connection."""
        self._client.close()

    def describe_work(self, questions: int, example: str) -> str:
        """Say what will be sent where, and how long that takes."""
        rate = self._config.rate
        slow_seconds = max(SLOW_REPLY_SECONDS, 2 / rate)
        return (
            f"This sends the terms, such as {example!r}, and which of them form pairs, to {self._client.host}. "
            f"That is about {questions:,} requests, one at a time and at most {rate:g} a second: "
            f"{format_duration(questions / rate)} at best, and {format_duration(questions * slow_seconds)} "
            f"if each takes {slow_seconds:g} s. Ctrl-C stops it, and the same command resumes."
        )

    def count_tokens(self) -> int:
        """Return the size of the index, which is the count of the empty query."""
        request = {"index": self._config.index, "query_type": "count", "query": ""}
        return self._client.ask(request, _read_count, about=f"the size of {self._config.index}").meetings

    def find_term(self, term: str) -> TermAnswer:
        """Have the server tokenize a term and count its mentions. A term that holds AND or OR stays one term."""
        pieces = SPACE_BEFORE_OPERATOR.split(term)
        answers = [self._find(term, {"query": piece}) for piece in pieces]
        if len(pieces) == 1:
            return answers[0]
        # A tokenizer is given each piece with a space before it, and no token runs over the start of a word.
        token_ids = [token_id for answer in answers for token_id in answer.token_ids]
        is_index_of_bytes = token_ids == list("".join(pieces).encode())
        if is_index_of_bytes:  # it has no tokenizer, and so no space was added
            token_ids = list(term.encode())
        return self._find(term, {"query_ids": token_ids})

    def count_pair(self, subject: TermAnswer, object: TermAnswer) -> PairAnswer:
        """Count the meetings of two terms."""
        request = {
            "index": self._config.index,
            "query_type": "count",
            "query_ids": [[subject.token_ids], [object.token_ids]],
            "max_diff_tokens": self._config.window,
            "max_clause_freq": self._config.sample_above,
        }
        return self._client.ask(request, _read_count, about=f"the count of {subject.term!r} with {object.term!r}")

    def _find(self, term: str, query: dict[str, Any]) -> TermAnswer:
        """Ask with `find` and not `count`, since only that gives the mentions in each shard."""
        request = {"index": self._config.index, "query_type": "find", **query}
        return self._client.ask(request, partial(_read_find, term), about=f"the count of {term!r}")


def _require_public_limits(config: CountConfig) -> None:
    if config.rate > MAX_PUBLIC_RATE:
        raise HoldsupError("the public service is shared", f"Give a --rate of {MAX_PUBLIC_RATE} or less.")
    if config.sample_above > MAX_PUBLIC_SAMPLE:
        remedy = f"Give a --sample-above of {MAX_PUBLIC_SAMPLE} or less, or use a local index."
        raise HoldsupError("the public service does not look at so many mentions of a term", remedy)


def _read_count(reply: Reply) -> PairAnswer:
    if not _are_whole_numbers([reply.get("count")]) or not isinstance(reply.get("approx"), bool):
        raise ValueError("it needs `count` and `approx`")
    return PairAnswer(reply["count"], reply["approx"])


def _read_find(term: str, reply: Reply) -> TermAnswer:
    segments = reply.get("segment_by_shard")
    has_segments = isinstance(segments, list) and segments and all(map(_is_range, segments))
    if not has_segments or not _are_whole_numbers(reply.get("token_ids")):
        raise ValueError("it needs `token_ids` and `segment_by_shard`")
    return term_answer(term, reply["token_ids"], reply["segment_by_shard"])


def _are_whole_numbers(values: Any) -> bool:
    return isinstance(values, list) and all(type(value) is int and 0 <= value < MAX_NUMBER for value in values)


def _is_range(values: Any) -> bool:
    return _are_whole_numbers(values) and len(values) == 2 and values[0] <= values[1]
