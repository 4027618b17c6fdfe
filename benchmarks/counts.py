"""Counting, beside hyperscan and ahocorasick-rs."""

import json
import os
import re
from collections import defaultdict
from contextlib import contextmanager

import ahocorasick_rs
import hyperscan
import numpy as np
from tokenizers import Tokenizer

from benchmarks.timing import HOLDSUP, command, documents, row, timed
from holdsup.engine import CountConfig, run_count
from holdsup.engine.corpora.rows import TASK_TOKENS
from holdsup.engine.corpora.units import Units
from holdsup.engine.corpora.vocabulary import Vocabulary
from holdsup.engine.methods.counts.scanner import Scanner
from holdsup.engine.methods.counts.terms import read_wanted
from holdsup.engine.models.checkpoints import find_tokenizer
from holdsup.parallel import Threads, parallel_map
from holdsup.records import Record

TOKENIZER, ROW = "EleutherAI/pythia-160m", 2049
WORD = re.compile(r"\w").match


@contextmanager
def one_core():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    yield
    os.sched_setaffinity(0, cores)


def compiled(patterns):
    database = hyperscan.Database()
    database.compile(
        [b"".join(b"\\x%02x" % byte for byte in pattern) for pattern in patterns], list(range(len(patterns)))
    )
    return database


def whole_job(path, wanted, find):
    """What a user of either library writes. `find` gives the terms of a text that stand alone, with their spans."""
    number, objects = {term: i for i, term in enumerate(wanted.terms)}, defaultdict(list)
    for pair, (subject, object_) in enumerate(wanted.pairs):
        objects[number[subject]].append((pair, number[object_]))
    mentions, pairs = [0] * len(number), [0] * len(wanted.pairs)
    with open(path, "rb") as file:
        for line in file:
            first_end, last_start = {}, {}
            for term, start, end in find(json.loads(line)["text"]):
                mentions[term] += 1
                first_end.setdefault(term, end)
                last_start[term] = start
            for subject, end in first_end.items():
                for pair, other in objects.get(subject, ()):
                    pairs[pair] += other in first_end and (
                        end <= last_start[other] or first_end[other] <= last_start[subject]
                    )
    return mentions, pairs


def by_automaton(terms):
    automaton = ahocorasick_rs.AhoCorasick(terms, implementation=ahocorasick_rs.Implementation.DFA)
    return lambda text: [
        (term, start, end)
        for term, start, end in automaton.find_matches_as_indexes(text, overlapping=True)
        if not (start and WORD(text, start - 1)) and not WORD(text, end)
    ]


def by_hyperscan(terms):
    database, sizes = compiled([term.encode() for term in terms]), [len(term.encode()) for term in terms]

    def find(text):
        data, found = text.encode(), []

        def matched(term, _, end, flags, context):
            start = end - sizes[term]
            before = data[max(0, start - 4) : start].decode(errors="ignore")[-1:]
            after = data[end : end + 4].decode(errors="ignore")
            if not WORD(before) and not WORD(after):
                found.append((term, start, end))

        database.scan(data, matched)
        return found

    return find


def in_tasks(ids):
    parts = np.split(ids, range(size := TASK_TOKENS // ROW * ROW, len(ids), size))
    return [Units.between(part, np.arange(0, len(part) + 1, ROW)) for part in parts]


def run(args, folder):
    docs = documents(args.text)
    tokenizer = Tokenizer.from_file(str(find_tokenizer(TOKENIZER)))
    relations = (str(args.relations.resolve()),)
    once = np.concatenate([np.array([*each.ids, 0], np.uint16) for each in tokenizer.encode_batch_fast(docs)])
    times = -(-int(args.tokens) // len(once))
    ids = np.tile(once, times)[: len(once) * times // ROW * ROW]
    ids.tofile(folder / "ids.bin")
    lines = "".join(json.dumps({"text": doc}, ensure_ascii=False) + "\n" for doc in docs).encode()
    (folder / "small.jsonl").write_bytes(lines)
    (folder / "text.jsonl").write_bytes(lines * times)
    print(
        f"{len(ids) / 1e6:.0f}M tokens: {len(once) / 1e6:.1f}M of English, {times} times",
        f"({len(lines) * times / 1e6:.0f} MB as text)",
    )

    def ours(corpus, workers, **more):
        return timed(
            lambda: run_count(CountConfig((str(folder / corpus),), relations=relations, workers=workers, **more)), 3
        )

    def rate(seconds):
        return f"{len(ids) / seconds / 1e6:.0f}M tokens/s"

    shape = {"format": "raw", "dtype": "uint16", "row_length": ROW, "tokenizer": str(find_tokenizer(TOKENIZER))}
    wanted = read_wanted(CountConfig(("-",), relations=relations))
    database = compiled([np.array(tokenizer.encode(f" {t}").ids, np.uint16).tobytes() for t in wanted.terms])
    data = ids.tobytes()
    with one_core():
        peer = timed(
            lambda: [database.scan(data[i : i + 2**26], lambda *_: None) for i in range(0, len(data), 2**26)], 3
        )[0]
        row(f"hyperscan's bare scan of the ids, {len(wanted.terms):,} terms", peer, note=rate(peer))
        scanner = Scanner(wanted.terms, wanted.pairs, Vocabulary.of_tokenizer(find_tokenizer(TOKENIZER)))
        units = in_tasks(ids)
        row(
            "the scan alone, one core",
            seconds := timed(lambda: [scanner.count([u]) for u in units], 3)[0],
            peer,
            rate(seconds),
        )
        row("tokens, one core", one := ours("ids.bin", 1, **shape)[0], peer, rate(one))

    def scan_on_all_cores():
        with parallel_map(lambda unit: scanner.count([unit]), units, Threads()) as results:
            return list(results)

    seconds = timed(scan_on_all_cores, 3)[0]
    row("the scan alone, all cores", seconds, peer, rate(seconds))
    row("tokens, all cores", seconds := ours("ids.bin", None, **shape)[0], peer, rate(seconds))
    rng, words = np.random.default_rng(0), [word for term in wanted.terms for word in term.split()]
    more = {" ".join(words[i] for i in pair) for pair in rng.integers(len(words), size=(10 * len(wanted.terms), 2))}
    (folder / "terms.txt").write_text("\n".join(rng.permutation(sorted(more))[: 9 * len(wanted.terms)]), "utf-8")
    with one_core():
        tenfold = ours("ids.bin", 1, **shape, terms=str(folder / "terms.txt"))[0]
        row("tokens, one core, 10 times the terms", tenfold, note=f"{tenfold / one:.2f} times as long")
        seconds, result = ours("text.jsonl", 1)
        peers = []
        for name, find in (("ahocorasick-rs", by_automaton(wanted.terms)), ("hyperscan", by_hyperscan(wanted.terms))):
            spent, answers = timed(lambda find=find: whole_job(folder / "text.jsonl", wanted, find))
            assert answers == (result.tables["terms"].mentions.tolist(), result.tables["pairs"].units.tolist())
            row(f"text by {name}, the same answers", spent)
            peers.append(spent)
    row("text, one core", seconds, min(peers), rate(seconds))
    row("text, all cores", seconds := ours("text.jsonl", None)[0], min(peers), rate(seconds))

    root = Record.init(folder / "record").root
    flags = [w for k, v in shape.items() for w in (f"--{k.replace('_', '-')}", v)]
    for what, words in (
        ("tokens", ["../ids.bin", *flags]),
        ("text", ["../text.jsonl"]),
        (f"{len(lines) / 1e6:.0f} MB of text", ["../small.jsonl"]),
    ):
        cost = command([*HOLDSUP, "count", *words, "--relations", *relations], root)
        row(f"the command on {what}, hashing and filing included", cost.seconds, note=f"{cost.megabytes:.0f} MB")
