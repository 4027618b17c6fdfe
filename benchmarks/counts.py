"""Counting, beside hyperscan and ahocorasick-rs."""

import hashlib
import json
import math
import os
import re
import shutil
import statistics
from collections import defaultdict
from contextlib import contextmanager
from functools import partial

import ahocorasick_rs
import hyperscan
import numpy as np
from tokenizers import Tokenizer

from benchmarks.timing import HOLDSUP, command, documents, row, timed
from holdsup.engine import CountConfig, run_count
from holdsup.engine.corpora.rows import TASK_TOKENS
from holdsup.engine.corpora.units import Units
from holdsup.engine.corpora.utf8 import MAX_CHARACTER_BYTES
from holdsup.engine.corpora.vocabulary import Vocabulary
from holdsup.engine.methods.counts.scanner import Scanner
from holdsup.engine.methods.counts.terms import read_targets
from holdsup.engine.models.checkpoints import find_tokenizer
from holdsup.parallel import Threads, parallel_map
from holdsup.records import Record

TOKENIZER = "EleutherAI/pythia-160m"
ROW_LENGTH = 2049
REPEATS = 3
HYPERSCAN_BLOCK_BYTES = 2**26
is_word_character = re.compile(r"\w").match


@contextmanager
def on_cores(count):
    """Keep this process, and those that it starts, to so many cores for a while."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:count])
    yield
    os.sched_setaffinity(0, cores)


def hyperscan_database(literals):
    """Compile byte strings that are to be matched exactly."""
    expressions = [b"".join(b"\\x%02x" % byte for byte in literal) for literal in literals]
    database = hyperscan.Database()
    database.compile(expressions, list(range(len(literals))))
    return database


def count_with_library(path, targets, find_mentions):
    """Count mentions and pairs as a user of either library would.

    `find_mentions` gives the term's number, start and end for each whole-word match in a text.
    """
    term_numbers = {term: number for number, term in enumerate(targets.terms)}
    pairs_by_subject = defaultdict(list)
    for pair, (subject, object_) in enumerate(targets.pairs):
        pairs_by_subject[term_numbers[subject]].append((pair, term_numbers[object_]))
    mentions = [0] * len(targets.terms)
    pair_units = [0] * len(targets.pairs)
    with open(path, "rb") as file:
        for line in file:
            first_end = {}
            last_start = {}
            for term, start, end in find_mentions(json.loads(line)["text"]):
                mentions[term] += 1
                first_end.setdefault(term, end)
                last_start[term] = start
            for subject, subject_end in first_end.items():
                for pair, object_ in pairs_by_subject.get(subject, ()):
                    if object_ not in first_end:
                        continue
                    if subject_end <= last_start[object_] or first_end[object_] <= last_start[subject]:
                        pair_units[pair] += 1
    return mentions, pair_units


def ahocorasick_finder(terms):
    """Return a `find_mentions` that uses ahocorasick-rs."""
    automaton = ahocorasick_rs.AhoCorasick(terms, implementation=ahocorasick_rs.Implementation.DFA)

    def find_mentions(text):
        return [
            (term, start, end)
            for term, start, end in automaton.find_matches_as_indexes(text, overlapping=True)
            if not (start and is_word_character(text, start - 1)) and not is_word_character(text, end)
        ]

    return find_mentions


def hyperscan_finder(terms):
    """Return a `find_mentions` that uses hyperscan."""
    literals = [term.encode() for term in terms]
    lengths = [len(literal) for literal in literals]
    database = hyperscan_database(literals)

    def find_mentions(text):
        data = text.encode()
        mentions = []

        def on_match(term, _, end, flags, context):
            start = end - lengths[term]
            before = data[max(0, start - MAX_CHARACTER_BYTES) : start].decode(errors="ignore")[-1:]
            after = data[end : end + MAX_CHARACTER_BYTES].decode(errors="ignore")
            if not is_word_character(before) and not is_word_character(after):
                mentions.append((term, start, end))

        database.scan(data, on_match)
        return mentions

    return find_mentions


def median_seconds(function):
    """Time a function several times."""
    seconds, _ = timed(function, REPEATS)
    return seconds


class CountBenchmark:
    """One text, repeated to the size asked for and written both as ids and as JSON Lines."""

    def __init__(self, args, folder):
        self.folder = folder
        self.relations = (str(args.relations.resolve()),)
        self.targets = read_targets(CountConfig(("-",), relations=self.relations))
        self.tokenizer_path = find_tokenizer(TOKENIZER)
        self.tokenizer = Tokenizer.from_file(str(self.tokenizer_path))
        self.token_options = {
            "format": "raw",
            "dtype": "uint16",
            "row_length": ROW_LENGTH,
            "tokenizer": str(self.tokenizer_path),
        }

        texts = documents(args.text)
        encodings = self.tokenizer.encode_batch_fast(texts)
        one_copy = np.concatenate([np.array([*encoding.ids, 0], np.uint16) for encoding in encodings])
        copies = math.ceil(int(args.tokens) / len(one_copy))
        row_count = len(one_copy) * copies // ROW_LENGTH
        self.ids = np.tile(one_copy, copies)[: row_count * ROW_LENGTH]
        self.ids.tofile(folder / "ids.bin")

        self.lines = "".join(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts).encode()
        self.copies = copies
        print(
            f"{len(self.ids) / 1e6:.0f}M tokens: {len(one_copy) / 1e6:.1f}M of English, {copies} times",
            f"({len(self.lines) * copies / 1e6:.0f} MB as text)",
        )

    def time_tokens(self):
        """Time the scan and the whole count of the ids, beside hyperscan."""
        scanner = Scanner(self.targets.terms, self.targets.pairs, Vocabulary.of_tokenizer(self.tokenizer_path))
        batches = self._task_sized_batches()

        def scan(workers):
            with parallel_map(lambda units: scanner.count([units]), batches, workers) as results:
                return list(results)

        with on_cores(1):
            peer = median_seconds(self._bare_hyperscan())
            self._report(f"hyperscan's bare scan of the ids, {len(self.targets.terms):,} terms", peer)
            self._report("the scan alone, one core", median_seconds(lambda: scan(None)), peer)
            on_one_core, _ = self._time_count("ids.bin", workers=1, **self.token_options)
            self._report("tokens, one core", on_one_core, peer)

        self._report("the scan alone, all cores", median_seconds(lambda: scan(Threads())), peer)
        on_all_cores, _ = self._time_count("ids.bin", **self.token_options)
        self._report("tokens, all cores", on_all_cores, peer)

        more_terms = self._write_nine_times_the_terms()
        with on_cores(1):
            tenfold, _ = self._time_count("ids.bin", workers=1, terms=str(more_terms), **self.token_options)
        row("tokens, one core, 10 times the terms", tenfold, note=f"{tenfold / on_one_core:.2f} times as long")

    def time_text(self):
        """Time the count of the text, beside both libraries, and check that they agree with it."""
        (self.folder / "small.jsonl").write_bytes(self.lines)
        (self.folder / "text.jsonl").write_bytes(self.lines * self.copies)
        finders = {
            "ahocorasick-rs": ahocorasick_finder(self.targets.terms),
            "hyperscan": hyperscan_finder(self.targets.terms),
        }
        peers = []
        with on_cores(1):
            on_one_core, result = self._time_count("text.jsonl", workers=1)
            expected = result.tables["terms"].mentions.tolist(), result.tables["pairs"].units.tolist()
            for name, finder in finders.items():
                seconds, counts = timed(partial(count_with_library, self.folder / "text.jsonl", self.targets, finder))
                assert counts == expected
                row(f"text by {name}, the same answers", seconds)
                peers.append(seconds)
        self._report("text, one core", on_one_core, min(peers))
        on_all_cores, _ = self._time_count("text.jsonl")
        self._report("text, all cores", on_all_cores, min(peers))
        for label, name in {"text": "text.jsonl", f"{len(self.lines) / 1e6:.0f} MB of text": "small.jsonl"}.items():
            cost = self._run_command([f"../{name}"])
            row(f"the command on {label}, hashing and filing included", cost.seconds, note=f"{cost.megabytes:.0f} MB")

    def time_command(self):
        """Time the whole command on two cores, beside hyperscan's bare scan on one. They take turns."""
        arguments = ["../ids.bin"]
        for name, value in self.token_options.items():
            arguments += ["--" + name.replace("_", "-"), value]
        self._run_command(arguments)  # the first run compiles the scanner
        scan = self._bare_hyperscan()
        peer_seconds = []
        costs = []
        for _ in range(REPEATS):
            with on_cores(1):
                peer_seconds.append(timed(scan)[0])
            with on_cores(2):
                costs.append(self._run_command(arguments))
        peer = statistics.median(peer_seconds)
        cost = statistics.median_low(costs)
        self._report("hyperscan's bare scan, one core", peer)
        self._report(
            "SHA-256 of the ids, which the command needs", median_seconds(lambda: hashlib.sha256(self.ids)), peer
        )
        self._report(f"the whole command, two cores, in {cost.megabytes:.0f} MB", cost.seconds, peer)

    def _run_command(self, arguments):
        """Run the command in a new record, so that it finds no stored entry and no hash."""
        root = self.folder / "record"
        shutil.rmtree(root, ignore_errors=True)
        Record.init(root)
        return command([*HOLDSUP, "count", *arguments, "--relations", *self.relations], root)

    def _time_count(self, corpus, **options):
        config = CountConfig((str(self.folder / corpus),), relations=self.relations, **options)
        return timed(lambda: run_count(config), REPEATS)

    def _bare_hyperscan(self):
        """Return a function in which hyperscan looks for each term's usual ids, with nothing done about a match."""
        literals = [np.array(self.tokenizer.encode(f" {term}").ids, np.uint16).tobytes() for term in self.targets.terms]
        database = hyperscan_database(literals)
        ids_per_block = HYPERSCAN_BLOCK_BYTES // self.ids.itemsize
        blocks = [self.ids[start : start + ids_per_block].tobytes() for start in range(0, len(self.ids), ids_per_block)]

        def scan():
            for block in blocks:
                database.scan(block, lambda *_: None)

        return scan

    def _task_sized_batches(self):
        size = TASK_TOKENS // ROW_LENGTH * ROW_LENGTH
        parts = np.split(self.ids, range(size, len(self.ids), size))
        return [Units.between(part, np.arange(0, len(part) + 1, ROW_LENGTH)) for part in parts]

    def _write_nine_times_the_terms(self):
        """Write further terms, each two random words of the real ones, and return the file."""
        terms = self.targets.terms
        rng = np.random.default_rng(0)
        words = [word for term in terms for word in term.split()]
        draws = rng.integers(len(words), size=(10 * len(terms), 2))  # some will be the same
        new_terms = sorted({f"{words[first]} {words[second]}" for first, second in draws})
        path = self.folder / "terms.txt"
        path.write_text("\n".join(rng.permutation(new_terms)[: 9 * len(terms)]), "utf-8")
        return path

    def _report(self, label, seconds, peer=None):
        row(label, seconds, peer, f"{len(self.ids) / seconds / 1e6:.0f}M tokens/s")


def run(args, folder):
    """Print the timings, or only those that --only names."""
    benchmark = CountBenchmark(args, folder)
    parts = {"tokens": benchmark.time_tokens, "text": benchmark.time_text, "command": benchmark.time_command}
    for name, time_part in parts.items():
        if not args.only or name in args.only:
            time_part()
