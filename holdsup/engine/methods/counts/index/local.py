"""An index in a folder, asked through infini-gram's own engine."""

import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from holdsup.digests import json_hash
from holdsup.engine.corpora.vocabulary import Vocabulary
from holdsup.engine.methods.counts.index.answers import PairAnswer, TermAnswer, term_answer
from holdsup.engine.methods.counts.index.location import Shard, find_shards
from holdsup.engine.methods.counts.index.shards import checked_token_width, document_openings
from holdsup.engine.methods.counts.spec import CountConfig
from holdsup.engine.models.checkpoints import find_tokenizer
from holdsup.errors import HoldsupError, first_line

# The share of an index's tokens that must come back when they are decoded and encoded again. Of the tokenizers of
# GPT-2, Pythia and SmolLM2, the right one gives back all, and a wrong one 80% to 93%.
MIN_ROUND_TRIP = 0.98


class LocalIndex:
    """An index that infini-gram built, or that was fetched from its collection."""

    def __init__(self, config: CountConfig) -> None:
        assert config.index
        folder = Path(config.index)
        shards = find_shards(folder)
        width = checked_token_width(shards)
        openings = [opening for shard in shards for opening in document_openings(shard, width)]
        self._config = config
        self._tokenizer = _choose_tokenizer(config, width, openings)
        self._engine = _open_engine(shards, width)
        sizes = [shard.tokenized.stat().st_size for shard in shards]
        self.facets = {"corpus": folder.resolve().name, "corpus_fingerprint": json_hash([sizes, openings])[:16]}

    def close(self) -> None:
        """Unmap the files."""
        del self._engine

    def describe_work(self, questions: int, example: str) -> str:
        """Say that all stays on this machine."""
        return f"That is at most {questions:,} queries of a local index, and nothing is sent anywhere."

    def count_tokens(self) -> int:
        """Return the size of the index, which is the count of the empty query."""
        return self._checked(self._engine.count([]))["count"]

    def find_term(self, term: str) -> TermAnswer:
        """Tokenize a term as infini-gram's server would, and count its mentions."""
        token_ids = self._tokenizer.encode_term(term) if self._tokenizer else list(term.encode())
        return term_answer(term, token_ids, self._checked(self._engine.find(token_ids))["segment_by_shard"])

    def count_pair(self, subject: TermAnswer, object: TermAnswer) -> PairAnswer:
        """Count the meetings of two terms."""
        clauses = [[subject.token_ids], [object.token_ids]]
        reply = self._engine.count_cnf(
            clauses, max_clause_freq=self._config.sample_above, max_diff_tokens=self._config.window
        )
        return PairAnswer(self._checked(reply)["count"], reply["approx"])

    def _checked(self, reply: dict[str, Any]) -> dict[str, Any]:
        if "error" in reply:
            cause = f"the index refused a query ({reply['error']})"
            raise HoldsupError(cause, "Check --tokenizer.", self._config.index)
        return reply


class _IndexTokenizer:
    """The tokenizer that an index is said to be built with."""

    def __init__(self, path: Path) -> None:
        self._vocabulary = Vocabulary.of_tokenizer(path)
        try:
            self._tokenizer = Tokenizer.from_file(str(path))
        except Exception as error:  # the library raises no narrower class
            raise HoldsupError(f"not a tokenizer ({first_line(error)})", "Give a tokenizer.json.", path) from None
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._adds_space = self._bytes_of(self._encode("a")).startswith(b" ")  # as SentencePiece does

    def encode_term(self, term: str) -> list[int]:
        """Return the tokens of a term as it stands after a space."""
        if not self._adds_space:
            return self._encode(" " + term)
        token_ids = self._encode(term)
        starts_with_bare_space = self._bytes_of(token_ids[:1]) == b" "
        return token_ids[1:] if starts_with_bare_space else token_ids

    def round_trip(self, passages: list[list[int]]) -> float:
        """Return the share of these tokens that come back when they are decoded and encoded again."""
        kept = 0
        for token_ids in passages:
            text = self._tokenizer.decode(token_ids, skip_special_tokens=False)
            kept += (Counter(token_ids) & Counter(self._encode(text))).total()
        return kept / max(sum(map(len, passages)), 1)

    def _encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def _bytes_of(self, token_ids: list[int]) -> bytes:
        return self._vocabulary.to_bytes(np.array(token_ids))


def _choose_tokenizer(config: CountConfig, width: int, openings: list[list[int]]) -> _IndexTokenizer | None:
    """Return the tokenizer, or None for an index of bytes. A wrong one would find nothing, and is refused."""
    if width == 1:
        if config.tokenizer:
            raise HoldsupError("this is an index of bytes", "Leave out --tokenizer.", config.index)
        return None
    if not config.tokenizer:
        raise HoldsupError("an index does not say how it was tokenized", "Give --tokenizer.", config.index)
    tokenizer = _IndexTokenizer(find_tokenizer(config.tokenizer))
    if tokenizer.round_trip(openings) < MIN_ROUND_TRIP:
        remedy = "Give the --tokenizer that it was built with, and an index of version 4."
        raise HoldsupError(f"the tokens of this index are not those of {config.tokenizer}", remedy, config.index)
    return tokenizer


def _open_engine(shards: list[Shard], width: int) -> Any:
    try:
        from infini_gram.engine import InfiniGramEngine
    except ImportError:
        raise HoldsupError("a local index needs infini-gram's engine", "Run: pip install infini-gram") from None
    # The engine takes any file whose whole path holds a word such as "table" for one of its own, and then aborts.
    # So it is shown a folder of links. It has mapped the files by the time that it returns.
    with tempfile.TemporaryDirectory() as links:
        for shard in shards:
            for path in shard:
                Path(links, path.name).symlink_to(path.absolute())
        bits = 8 * width
        # Neither the end-of-text token nor the size of the vocabulary has a part in counting.
        return InfiniGramEngine(index_dir=links, eos_token_id=0, vocab_size=2**bits - 1, token_dtype=f"u{bits}")
