"""Every format against the plain count of the units that it is known to hold."""

import gzip
import json
import shutil
import socket
import struct
import subprocess
import sys
import time
import unicodedata
from dataclasses import replace
from itertools import pairwise

import numpy as np
import plain_counts
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tiny

from holdsup.engine import CountConfig, Fact, LreConfig, Relation, compute, run_count, run_lre
from holdsup.engine.corpora import rows as rows_module
from holdsup.engine.corpora import text
from holdsup.engine.corpora.compression import zstd
from holdsup.engine.corpora.documents import texts_as_units
from holdsup.engine.corpora.finding import order_inputs
from holdsup.engine.methods.counts import run
from holdsup.engine.methods.counts.preview import preview_mentions
from holdsup.errors import HoldsupError
from holdsup.files import normalise_text

FACTS = [Fact("France", "Paris"), Fact("Perú", "Lima"), Fact("Mexico", "Mexico City"), Fact("Chad", "Chad")]
TERMS = list(dict.fromkeys(term for fact in FACTS for term in fact))
RNG = np.random.default_rng(0)
DOCS = [" ".join(RNG.choice([*TERMS, "and", "Parisian", "the\u2028", "of,"], RNG.integers(1, 12))) for _ in range(120)]
TOKENIZER = tiny.byte_level(DOCS, 280)
ENCODED = [TOKENIZER.encode(doc).ids for doc in DOCS]
STREAM = np.array([i for ids in ENCODED for i in [*ids, 0]], np.uint16)
ROWS = STREAM[: len(STREAM) // 17 * 17].reshape(-1, 17)


@pytest.fixture(autouse=True)
def small_tasks(tmp_path, monkeypatch):
    """So that these small files cross the edges of batches and tasks many times."""
    for module, name, size in (
        (rows_module, "BATCH_TOKENS", 50),
        (rows_module, "TASK_TOKENS", 170),
        (text, "BLOCK_BYTES", 90),
        (text, "TASK_BYTES", 400),
    ):
        monkeypatch.setattr(module, name, size)
    monkeypatch.chdir(tmp_path)
    TOKENIZER.save("tokenizer.json")
    tiny.save_relation(tmp_path / "r.json", Relation("r", "{} has", FACTS))


def config(*corpus, **options):
    tokens = options.get("format", "auto") not in ("auto", "jsonl", "text")
    return CountConfig(corpus, relations=("r.json",), **{"tokenizer": "tokenizer.json" if tokens else None, **options})


def agrees(result, units, step=None):
    """Assert that the result has the plain counts of these units, and return whether it read as many."""
    decoded = [u if isinstance(u, str) else TOKENIZER.decode(list(u), skip_special_tokens=False) for u in units]
    terms, pairs = (t if step is None else t[t.step == step] for t in (result.tables["terms"], result.tables["pairs"]))
    assert (terms.mentions.tolist(), terms.units.tolist(), pairs.units.tolist()) == plain_counts.count(
        decoded, TERMS, FACTS
    )
    totals = result.tables["totals"]
    return (totals if step is None else totals[totals.step == step]).units.item() == len(units)


def refused(message, *corpus, **options):
    with pytest.raises(HoldsupError, match=message):
        run_count(config(*corpus, **options))


def save(name, data):
    with open(name, "wb") as file:
        file.write(data if isinstance(data, bytes) else data.tobytes())
    return name


def lines(docs):
    return "".join(json.dumps({"id": 1, "text": doc}, ensure_ascii=False) + "\n" for doc in docs).encode()


def test_json_lines_plain_and_in_several_frames():
    halves = lines(DOCS[:50]), lines(DOCS[50:])
    save("a.jsonl", b"\xef\xbb\xbf" + b"".join(halves).replace(b"\n", b"\r\n\r\n").rstrip())
    save("a.jsonl.gz", b"".join(map(gzip.compress, halves)))
    save("a.jsonl.zst", b"".join(pa.compress(half, "zstd", asbytes=True) for half in halves))
    for name in ("a.jsonl", "a.jsonl.gz", "a.jsonl.zst"):
        assert agrees(run_count(config(name)), DOCS)
    for name in ("a.jsonl.gz", "a.jsonl.zst"):
        with open(name, "r+b") as file:
            file.truncate(file.seek(-9, 2))
        refused(f"{name}: cannot read it", name)


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_text_counts_the_same_however_its_accents_and_spaces_were_saved(form):
    saved = [unicodedata.normalize(form, doc).replace(" ", "\xa0", n % 3) for n, doc in enumerate(DOCS)]
    pq.write_table(pa.table({"text": saved}), "a.parquet", row_group_size=7)
    assert agrees(run_count(config(save("a.jsonl", lines(saved)))), DOCS)
    assert agrees(run_count(config("a.parquet")), DOCS)
    assert agrees(run_count(config(save("a.txt", "\n".join(saved).encode()))), ["\n".join(DOCS)])


def test_no_character_that_has_a_plainer_form_is_passed_over():
    characters = [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]
    texts = [c for c in characters if normalise_text(c) != c or unicodedata.normalize("NFD", c) != c]
    texts = [
        "." * (n % 70) + unicodedata.normalize(form, c) for n, c in enumerate(texts) for form in ("NFD", "NFC")
    ] + texts
    units = texts_as_units(pa.array(texts))
    found = [units.ids[a:b].tobytes().rstrip(b"\xff").decode() for a, b in zip(units.begins, units.ends, strict=True)]
    assert found == list(map(normalise_text, texts))


def test_a_bad_line_is_named_and_a_lone_surrogate_is_not_bad():
    assert agrees(run_count(config(save("a.jsonl", b'{"text": "France\\ud83dParis"}\n'))), ["France Paris"])
    for bad, message in (
        (b'{"text": "cut', "not JSON"),
        (b'[{"text": "x"},', "a JSON list"),
        (b'{"body": "x"}', "no text under 'text'"),
        (b'{"text": "\xe9"}', "not UTF-8"),
    ):
        refused(f"a.jsonl:101: this .*{message}", save("a.jsonl", lines(DOCS[:100]) + bad + b"\n" + lines(DOCS[100:])))
    refused("empty", save("a.jsonl", b"\n"))
    refused("empty", save("a.txt", b""))


def test_plain_files_parquet_text_and_terms(tmp_path):
    (tmp_path / "docs").mkdir()
    for number, doc in enumerate(DOCS):
        save(f"docs/{number}.txt", doc.encode())
    pq.write_table(pa.table({"body": [*DOCS, None]}), "a.parquet", row_group_size=7)
    assert agrees(run_count(config("docs")), DOCS)
    assert agrees(run_count(config("docs/*.txt", workers=1)), DOCS)
    assert agrees(run_count(config("a.parquet", field="body")), [*DOCS, ""])
    refused("given twice", "docs", "docs/1.txt")
    assert "such as late.xz" in run_count(config(save("docs/late.xz", b"x")[:4])).notes[-1]
    refused("no column 'text'", "a.parquet")
    result = run_count(
        CountConfig(("docs",), terms=save("t.txt", b"\xef\xbb\xbfPARIS \r\n\r\nparis"), ignore_case=True)
    )
    assert result.tables["terms"].mentions.tolist() == plain_counts.count(DOCS, ["Paris"], []).mentions * 2
    assert all("[" in line for line in preview_mentions(config("docs", show=3)))
    assert len(list(preview_mentions(config("docs", show=3)))) == 3


def test_zstd_with_a_long_window():
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 28})
    frame = compressor.compress(lines(DOCS)) + compressor.flush()
    assert frame[5] >> 3 == 28 - 10  # the window's size, in the frame's header
    assert agrees(run_count(config(save("a.jsonl.zst", frame))), DOCS)


@pytest.mark.parametrize("column", [pa.array(DOCS, pa.string_view()), pa.array(DOCS).dictionary_encode()])
def test_arrows_other_types_of_text(column):
    assert agrees(run_count(config(save_arrow("a.arrow", column))), DOCS)


def save_arrow(name, texts):
    table = pa.table({"text": texts})
    with pa.ipc.new_stream(name, table.schema) as file:
        file.write_table(table, max_chunksize=50)
    return name


def test_a_saved_dataset_dict_is_counted_once(tmp_path):
    for split, docs in (("train", DOCS[:100]), ("test", DOCS[100:])):
        (tmp_path / "set" / split).mkdir(parents=True)
        save_arrow(f"set/{split}/data-00000-of-00001.arrow", docs)
        save_arrow(f"set/{split}/cache-0084e8beb7458d0d.arrow", docs[::-1])
        save(f"set/{split}/state.json", b'{"_data_files": [{"filename": "data-00000-of-00001.arrow"}]}')
        save(f"set/{split}/dataset_info.json", b"{}")
    save("set/dataset_dict.json", b'{"splits": ["train", "test"]}')
    for corpus in (["set"], ["set/**/*.arrow"], ["set/*"], list(map(str, tmp_path.glob("set/*/*")))):
        assert agrees(run_count(config(*corpus)), DOCS)
    assert "These splits are counted together: test, train." in run_count(config("set")).notes
    assert agrees(run_count(config("set/train/cache-*")), DOCS[:100])
    refused("not one run", "set", format="arrow", steps=(1,), rows_per_step=1)
    (tmp_path / "set/test/data-00000-of-00001.arrow").unlink()
    refused("data-00000-of-00001.arrow: no such file", "set")


def test_linked_folders_are_read_once_and_watched(record, tmp_path):
    for folder in ("data", "more"):
        (record.root / folder).mkdir()
    save("data/a.jsonl", lines(DOCS[:50]))
    save("more/b.jsonl", lines(DOCS[50:]))
    for link, target in (("data/more", "../more"), ("data/again", "more"), ("more/loop", "../data"), ("data/up", "..")):
        (record.root / link).symlink_to(target)
    entry = compute(record, "count", corpus="data", relations=str(tmp_path / "r.json")).entry
    assert entry.metrics["units"].value == len(DOCS)
    assert record.evidence()[0]["state"] == "current"
    save("more/c.jsonl", lines(["Paris"]))
    assert record.evidence()[0]["state"] == "stale"


def test_a_link_into_the_hubs_cache_keeps_its_ending(record, tmp_path):
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot/a.jsonl.gz").symlink_to(save(tmp_path / "0a1b", gzip.compress(lines(DOCS))))
    (record.root / "a.jsonl.gz").symlink_to(tmp_path / "snapshot/a.jsonl.gz")
    (record.root / "data").symlink_to(tmp_path / "snapshot")
    (record.root / "r.json").symlink_to(shutil.copy(tmp_path / "r.json", tmp_path / "2c3d"))
    for corpus in ("a.jsonl.gz", "data/a.jsonl.gz", "data", "data/*.gz", "*.gz"):
        assert compute(record, "count", corpus=corpus, relations="r.json").entry.metrics["units"].value == len(DOCS)


POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 500000\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("b.jsonl", b"", "this shard is empty"),
        ("b.jsonl.gz", b"", "this shard is empty"),
        ("b.jsonl.zst", POINTER, "git lfs pull"),
        ("b.jsonl", b"/annex/objects/SHA256E-s5--0a.jsonl\n", "git annex get"),
        ("a.jsonl.gz", gzip.compress(lines(DOCS[:3])), "given twice"),
        ("a (1).jsonl", lines(DOCS), "repeats data of"),
        ("b.jsonl.zst", zstd.compress(lines(DOCS)), "repeats data of"),
        ("b.jsonl.xz", b"x", "would be left out"),
        ("b.jsonl.gz.part", b"x", "would be left out"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_shard_is_never_skipped_or_doubled(name, content, message, tmp_path):
    (tmp_path / "data").mkdir()
    save("data/a.jsonl", lines(DOCS))
    save(f"data/{name}", content)
    refused(message, "data")


def test_other_faulty_shards_are_refused_or_noted(tmp_path):
    raw = {"format": "raw", "dtype": "uint16", "row_length": 17}
    save("a.bin", ROWS)
    refused("b.txt: .*git lfs pull", save("a.txt", b"Paris"), save("b.txt", POINTER))
    refused("b.bin: .*git lfs pull", "a.bin", save("b.bin", POINTER), **raw)
    refused("b.bin: this file repeats data of", "a.bin", save("b.bin", ROWS), **raw)
    epochs = run_count(config("a.bin", "a.bin", **raw))
    assert agrees(epochs, [*ROWS, *ROWS])
    assert "1 of the corpus's files repeat another and count again, such as a.bin." in epochs.notes

    parts = save("p-00000-of-00003.jsonl", lines(DOCS)), save("p-00002-of-00003.jsonl.gz", gzip.compress(b""))
    assert run_count(config(*parts)).notes[-2:] == [
        "Only 2 of the shards p-*-of-3 are given.",
        "1 of the corpus's files are empty, such as p-00002-of-00003.jsonl.gz.",
    ]
    (tmp_path / "data").mkdir()
    save("data/a.jsonl", lines(DOCS))
    (tmp_path / "data/more").symlink_to("unmounted")
    refused("more: this link leads nowhere", "data")


def test_nanogpt_keeps_its_remainder_and_has_no_steps():
    rows = np.split(STREAM, range(100, len(STREAM), 100))
    assert len(rows[-1]) < 100
    assert agrees(run_count(config(save("train.bin", STREAM), format="raw", dtype="uint16", row_length=100)), rows)
    assert agrees(run_count(config(save("web.bin", STREAM), format="nanogpt", row_length=100)), rows)
    assert agrees(run_count(config("web.bin", format="nanogpt", eos=0)), ENCODED)
    refused("drawn at random", "web.bin", format="nanogpt", row_length=100, steps=(1,), rows_per_step=1)
    refused("--format nanogpt", "web.bin", format="raw", dtype="uint16", row_length=100)


def test_raw_and_npy_rows_are_cumulative_in_the_order_given():
    save("b.bin", ROWS[:31])
    save("a.bin", ROWS[31:])
    np.save("all.npy", ROWS.astype(np.int64))
    steps = {"steps": (0, 3, 11, 20), "rows_per_step": 4}
    for count_config in (
        config("b.bin", "a.bin", format="raw", dtype="uint16", row_length=17, **steps),
        config("all.npy", format="npy", **steps),
    ):
        result = run_count(count_config)
        assert all(agrees(result, ROWS[: 4 * step], step) for step in steps["steps"])
    refused("step 999 is beyond the data", "all.npy", format="npy", steps=(999,), rows_per_step=4)


def test_documents_by_separator():
    assert agrees(run_count(config(save("a.bin", STREAM), format="raw", dtype="uint16", eos=0)), ENCODED)
    pieces = [
        part for row in ROWS for part in TOKENIZER.decode(row.tolist(), skip_special_tokens=False).split("<s>") if part
    ]
    assert agrees(run_count(config(save("b.bin", ROWS), format="raw", dtype="uint16", row_length=17, eos=0)), pieces)
    refused("never hold the id 1", "a.bin", format="raw", dtype="uint16", eos=1)


def test_a_wrong_guess_about_raw_data_is_an_error():
    save("a.bin", ROWS[:20])
    save("wide.bin", ROWS.astype(np.uint32))
    refused("a.bin: .*Give --dtype", "a.bin", format="raw", row_length=17)
    refused("a.bin: token id .* is outside", "a.bin", format="raw", dtype="uint32", row_length=17)
    refused("wide.bin: .*every second id", "wide.bin", format="raw", dtype="uint16", row_length=17)
    refused("a.bin: .*not whole rows of 16", "a.bin", format="raw", dtype="uint16", row_length=16)
    refused("a.bin: .*Give --format", "a.bin")
    refused(
        "neg.bin: token id -1", save("neg.bin", np.array([5, -1], np.int32)), format="raw", dtype="int32", row_length=2
    )


def test_pythia_rows_straddle_shards():
    flat = ROWS.ravel()
    size = len(flat) // 3 + 5
    names = [save(f"document-{i:05d}-of-00002.bin", flat[i * size : (i + 1) * size]) for i in range(3)]
    shape = {"format": "pythia", "row_length": 17, "rows_per_step": 2}
    assert size % 17
    assert agrees(run_count(config("document-*", **shape)), ROWS)
    assert agrees(run_count(config(*names[:2], **shape, steps=(size // 17 - 1,))), ROWS[: 2 * (size // 17 - 1)])
    refused("later shards", *names[:2], **shape)
    refused("shard 1 should come here", names[0], names[2], **shape)
    refused("00000-of-00002.bin: this shard is shorter", save(names[0], flat[: size - 17]), *names[1:], **shape)


def test_documents_are_not_taken_for_the_rows_of_training():
    steps = {"row_length": 17, "rows_per_step": 2, "steps": (3,)}
    for name in ("pile_0.87_deduped_text_document-00000-of-00082.bin", "pile_0.87_deduped_text_document.bin"):
        refused("unshuffled documents", save(name, ROWS), format="pythia", **steps)
    for file_format in ("pythia", "raw"):
        options = {"format": file_format, "dtype": "int32", **steps}
        refused("unshuffled documents", megatron_files(ENCODED, [0]), **options)
        assert agrees(run_count(config(megatron_files(ROWS, [0]), **options)), ROWS[:6])
        refused("its index gives rows of 17", "m.bin", **options | {"row_length": 16})


def test_olmos_order_follows_from_its_seed():
    shape = {"format": "olmo", "dtype": "uint16", "row_length": 17, "order_seed": 6198}
    save("a.npy", ROWS[:12])
    first_epoch = [9, 4, 3, 2, 6, 0, 10, 11, 7, 8]  # as ai2-olmo 0.6.0 orders 12 rows, less an unfinished step
    second_epoch = np.random.Generator(np.random.PCG64(6199)).permutation(12)
    result = run_count(config("a.npy", **shape, rows_per_step=5, steps=(0, 1, 2, 3)))
    assert all(agrees(result, ROWS[[*first_epoch, *second_epoch][: 5 * step]], step) for step in range(4))
    assert "rebuilt from seed 6198" in result.notes[-1]
    refused("the shards hold 12 rows", "a.npy", **shape, rows_per_step=13)
    refused("Use it with --format olmo", "a.npy", **shape | {"format": "raw"})
    first = save("0-of-2.npy", ROWS[:5])
    refused("unless every shard is there", first, **shape, rows_per_step=5, steps=(1,))
    result = run_count(config(first, save("1-of-2.npy", ROWS[5:12]), **shape, rows_per_step=5, steps=(1,)))
    assert agrees(result, ROWS[first_epoch[:5]], 1)


def test_olmo_drops_remainders_keeps_repeats_and_follows_its_order():
    parts = STREAM[:500], STREAM[500:1000], STREAM[:500]
    names = save("z.npy", parts[0]), save("a.npy", parts[1]), "z.npy"
    rows = np.concatenate([part[: len(part) // 16 * 16].reshape(-1, 16) for part in parts])
    order = np.random.default_rng(1).permutation(len(rows)).astype(np.uint32)
    shape = {"format": "olmo", "dtype": "uint16", "row_length": 16, "rows_per_step": 4, "steps": (5, 23)}
    result = run_count(config(*names, **shape, order=(save("order.npy", order[:-1]),)))
    assert agrees(result, rows[order[:20]], 5)
    assert agrees(result, rows[order[:92]], 23)
    refused("order.npy: it orders 92 rows, and the shards hold 62", *names[:2], **shape, order=("order.npy",))
    refused("order.npy: it names row", *names, **shape, order=(save("order.npy", order + 50),))
    refused("shuffled order", *names, **shape)


@pytest.mark.parametrize("order_pattern", ["data/epoch0.npy", "data/epoch*.npy"])
def test_order_files_among_the_shards_are_not_taken_for_shards(order_pattern, tmp_path):
    (tmp_path / "data").mkdir()
    order = np.random.default_rng(1).permutation(len(ROWS)).astype(np.uint32)
    save("data/part.npy", ROWS)
    save("data/epoch0.npy", order)
    shape = {"format": "olmo", "dtype": "uint16", "row_length": 17, "rows_per_step": 32, "steps": (1,)}
    assert agrees(run_count(config("data", **shape, order=(order_pattern,))), ROWS[order[:32]])
    refused("every file of the corpus", "data", **shape, order=("data/*.npy",))


def megatron_files(sequences, marks, code=4):
    sizes = np.array(list(map(len, sequences)), np.int32)
    offsets = (np.cumsum(sizes) - sizes).astype(np.int64) * 4
    header = b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, code, len(sizes), len(marks))
    save("m.idx", header + sizes.tobytes() + offsets.tobytes() + np.array(marks, np.int64).tobytes())
    return save("m.bin", np.concatenate(sequences).astype(np.int32))


def test_megatron_documents_and_sequences():
    sequences = [[*ids, 0] for ids in ENCODED]
    megatron_files(sequences, range(0, 121, 3))
    assert agrees(run_count(config("m.idx", format="megatron", unit="sequence")), sequences)
    assert agrees(
        run_count(config("m.*", format="megatron")), [np.concatenate(sequences[i : i + 3]) for i in range(0, 120, 3)]
    )
    refused(
        "m.bin: it has .* bytes, and its index says", save("m.bin", STREAM[:-1].astype(np.int32)), format="megatron"
    )
    refused("does not mark documents", megatron_files(sequences, [0]), format="megatron")
    refused("m.idx: this is not", megatron_files(sequences, [0, 120], code=6), format="megatron")


def test_megatron_training_rows_share_one_token():
    sequences = [[*ids, 0] for ids in ENCODED]
    rng = np.random.default_rng(2)
    megatron_files(sequences, range(121))
    documents = rng.permutation(120)
    places = [(position, offset) for position, d in enumerate(documents) for offset in range(len(sequences[d]))]
    flat = np.concatenate([sequences[d] for d in documents])
    marks = list(range(0, len(places), 16))
    shuffle = rng.permutation(len(marks) - 1)
    for name, array in (("doc", documents), ("sample", [places[m] for m in marks]), ("shuffle", shuffle)):
        np.save(f"m_train_{name}_idx.npy", np.array(array, np.int32))
    rows = [flat[a : b + 1] for a, b in pairwise(marks)]
    options = {"format": "megatron", "order": ("m_train_shuffle_idx.npy",), "rows_per_step": 3, "steps": (25,)}
    assert agrees(run_count(config("m.bin", **options)), [rows[k] for k in shuffle[:75]])
    by_glob = config("m.bin", **options | {"order": ("*_shuffle_idx.npy",)})
    assert len(order_inputs(by_glob)) == 3
    assert agrees(run_count(by_glob), [rows[k] for k in shuffle[:75]])
    for name, core_name in (("doc", "document"), ("sample", "sample"), ("shuffle", "shuffle")):
        shutil.copy(f"m_train_{name}_idx.npy", f"6b3b-GPTDataset-train-{core_name}_index.npy")
    by_core_names = config("m.bin", **options | {"order": ("6b3b-GPTDataset-train-shuffle_index.npy",)})
    assert agrees(run_count(by_core_names), [rows[k] for k in shuffle[:75]])
    np.save("m_train_doc_idx.npy", documents[::-1].astype(np.int32))
    refused("m_train_shuffle_idx.npy", "m.bin", **options)
    save("m_train_shuffle_idx.npy", b"")
    refused("m_train_shuffle_idx.npy: cannot read it", "m.bin", **options)


def test_neox_rows_of_whole_documents_are_cut_and_not_padded():
    sequences = [[*ids, 0] for ids in ENCODED]
    megatron_files(sequences, range(121))
    rng = np.random.default_rng(3)
    documents = rng.permutation(120)
    marks = [0, *sorted(rng.choice(range(1, 120), 59, replace=False)), 120]
    shuffle = rng.permutation(60)
    stem = "m_train_indexmap_60ns_39sl_3s_pack_until_overflowpi_ac"
    for name, array in (("doc", documents), ("sample", [[mark, 0] for mark in marks]), ("shuffle", shuffle)):
        np.save(f"{stem}_{name}_idx.npy", array)

    def sample(number):
        if number == 59:  # GPT-NeoX fails to read it, and takes its first row
            return sample(shuffle[0])
        *whole, following = (sequences[d] for d in documents[marks[number] : marks[number + 1] + 1])
        return np.concatenate([*whole, following[:1]])[:40]

    rows = list(map(sample, shuffle))
    assert min(map(len, rows)) < max(map(len, rows)) == 40
    result = run_count(
        config("m.bin", format="megatron", order=(f"{stem}_shuffle_idx.npy",), rows_per_step=3, steps=(7, 20))
    )
    assert agrees(result, rows[:21], 7)
    assert agrees(result, rows, 20)
    assert result.metrics["tokens"].value == sum(map(len, rows))


def test_llmc_header_is_no_tokens_and_documents_cross_shards():
    def shard(name, ids, magic=20240520, stated=None):
        return save(name, np.array([magic, 1, stated or len(ids), *[0] * 253], np.int32).tobytes() + ids.tobytes())

    before = np.roll(STREAM, 1)
    assert agrees(
        run_count(config(shard("1.bin", before[:777]), shard("2.bin", before[777:]), format="llmc", eos=0)), ENCODED
    )
    assert agrees(
        run_count(config("1.bin", format="llmc", row_length=100)), np.split(before[:777], range(100, 777, 100))
    )
    refused("1.bin: .*llm.c header", "1.bin", format="raw", dtype="uint16", eos=0)
    refused("3.bin: its header says", shard("3.bin", before[:9], stated=10), format="llmc", eos=0)
    refused("not an llm.c file", shard("3.bin", before, magic=20240522), format="llmc", eos=0)


def test_datatrove():
    save("a.ds", STREAM)
    save("a.ds.index", np.flatnonzero(STREAM == 0).astype(np.uint64) + 1)
    save("a.ds.metadata", f"some|name|2\n{len(STREAM)}\n2 kT".encode())
    assert agrees(run_count(config("a.ds", format="datatrove")), ENCODED)
    assert agrees(run_count(config("a.ds", format="datatrove", row_length=17)), ROWS)
    refused("b.ds: this shard is empty", "a.ds", save("b.ds", b""), format="datatrove")
    save("b.ds.index", b"")
    save("b.ds.metadata", b"some|name|2\n0\n0.00 T")
    assert agrees(run_count(config("b.ds", "a.ds", format="datatrove")), ENCODED)
    refused("the corpus is empty", "b.ds", format="datatrove")
    save("b.ds.metadata", b"some|name|2\n9\n9.00 T")
    refused("b.ds: this shard is empty", "a.ds", "b.ds", format="datatrove")
    refused("a.ds: .*its metadata says", save("a.ds", STREAM[:-3]), format="datatrove")


@pytest.mark.parametrize("kind", [pa.list_(pa.int32()), pa.large_list(pa.int64()), pa.list_(pa.uint16(), 80)])
def test_arrow_and_parquet_ids(kind, tmp_path):
    pad = TOKENIZER.encode(" Paris").ids * 80
    padded = [(ids + pad)[:80] for ids in ENCODED]
    masks = [[1] * len(ids) + [0] * (80 - len(ids)) for ids in ENCODED]
    table = pa.table({"input_ids": pa.array([*padded, None], kind), "attention_mask": [*masks, None]})
    (tmp_path / "set").mkdir()
    for name, part, writer in (("b.arrow", table[:50], pa.ipc.new_stream), ("a.arrow", table[50:], pa.ipc.new_file)):
        with writer(f"set/{name}", table.schema) as file:
            file.write_table(part, max_chunksize=9)
    save("set/state.json", json.dumps({"_data_files": [{"filename": "b.arrow"}, {"filename": "a.arrow"}]}).encode())
    pq.write_table(table[:120], "a.parquet", row_group_size=13)
    assert agrees(run_count(config("set", format="arrow")), [*ENCODED, []])
    for name, format in (("set", "arrow"), ("a.parquet", "parquet")):
        assert agrees(run_count(config(name, format=format, steps=(4, 9), rows_per_step=7)), ENCODED[:63], 9)
    with open("set/b.arrow", "r+b") as file:
        file.truncate(file.seek(-8, 2))
    refused("b.arrow: cannot read it", "set", format="arrow")


def test_a_killed_count_resumes(tmp_path, monkeypatch):
    count_config = config(save("a.bin", ROWS), format="raw", dtype="uint16", row_length=17, workers=1)
    calls = []
    count = run._count_task

    def failing(scanner, task):
        calls.append(task)
        if len(calls) == 6:
            raise KeyboardInterrupt
        return count(scanner, task)

    monkeypatch.setattr(run, "SAVE_SECONDS", 0)
    monkeypatch.setattr(run, "_count_task", failing)
    with pytest.raises(KeyboardInterrupt):
        run_count(count_config, tmp_path)
    assert agrees(run_count(count_config, tmp_path), ROWS)
    assert len(calls) <= -(-len(ROWS) // 10) + 3


def test_counts_made_elsewhere():
    table = "Counts from WIMBD\nSubject;Object;Count;Subject count;Object count\n" + "".join(
        f"{s};{o};{i};9;9\n" for i, (s, o) in enumerate(FACTS)
    )
    result = run_count(CountConfig(relations=("r.json",), table=(save("t.csv", table.encode()),)))
    assert result.facets["origin"] == "imported"
    assert result.tables["pairs"].units.tolist() == [0, 1, 2, 3]
    for old, new, message in (
        ("Lima;1", "Lim;1", "no count for Perú / Lima"),
        (";1;", ";1.000;", "t.csv:4: the count"),
        (";1;", ";1,200;", "ambiguous"),
    ):
        with pytest.raises(HoldsupError, match=message):
            run_count(CountConfig(relations=("r.json",), table=(save("t.csv", table.replace(old, new).encode()),)))


@pytest.fixture
def cluster():
    """A real scheduler and two workers, on loopback."""
    distributed = pytest.importorskip("distributed")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    dask = [sys.executable, "-m", "dask"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    started = [subprocess.Popen([*dask, "scheduler", "--port", str(port), *local], **quiet)]
    started += [
        subprocess.Popen([*dask, "worker", address, "--nthreads", "1", "--no-nanny", *local], **quiet) for _ in range(2)
    ]
    try:
        with distributed.Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, started[1]
    finally:
        for process in started:
            process.kill()
            process.wait()


def test_a_cluster_that_loses_a_worker_gives_the_same(cluster, tmp_path, monkeypatch):
    address, worker = cluster
    parallel_map = run.parallel_map

    def killing(function, tasks, workers):
        def slowly():
            for number, task in enumerate(tasks):
                if number == 8:
                    time.sleep(0.5)
                    worker.kill()
                yield task

        return parallel_map(function, slowly(), workers)

    monkeypatch.setattr(run, "parallel_map", killing)
    count_config = config(
        str(tmp_path / save("a.bin", ROWS)), format="raw", dtype="uint16", row_length=17, cluster=address
    )
    assert agrees(run_count(count_config), ROWS)
    assert worker.wait(5) != 0
    refused(
        "a.bin: token id",
        str(tmp_path / save("a.bin", ROWS + 999)),
        format="raw",
        dtype="uint16",
        row_length=17,
        cluster=address,
    )

    for step in (1, 2):
        tiny.save(tmp_path / f"m/step{step}", seed=step)
    sweep = LreConfig(
        str(tmp_path / "m"), (str(tiny.save_relation(tmp_path / "c.json")),), ("step1", "step2"), examples=3, shots=1
    )
    assert run_lre(replace(sweep, cluster=address)).metrics == run_lre(sweep).metrics
