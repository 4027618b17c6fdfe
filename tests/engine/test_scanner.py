"""The scanner against the plain count, on text and on tokens."""

import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import plain_counts
import pyarrow as pa
import pytest
import tiny
from hypothesis import given, settings
from hypothesis import strategies as st

from holdsup.engine.corpora.documents import texts_as_units
from holdsup.engine.corpora.units import Units
from holdsup.engine.corpora.vocabulary import Vocabulary
from holdsup.engine.methods.counts.scanner import Scanner
from holdsup.files import normalise_text

PIECES = ["Niger", "ia", "D.C.", "a", "A", "é", "É", "São", "東京", "中", "𝒳", "😀", "K", "k", "ſ", "s", "1", "_", "C++", "’", "—",
          "\u0301", " ", " ", " ", ",", ".", "-", "(", "\n", "Mexico", " City", "서", "ก", "\u0e48", "ー", "𠮷", "र", "\u093e", "\ufe0f", "。"]  # fmt: skip
texts = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)
term_lists = st.lists(
    st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map("".join), min_size=1, max_size=8, unique=True
)


@functools.cache
def trained(kind):
    rng = np.random.default_rng(0)
    tokenizer = getattr(tiny, kind)(["".join(rng.choice(PIECES, 30)) for _ in range(200)], 500)
    tokenizer.add_tokens([", (a a) "])  # terms that start and end inside one token
    with tempfile.TemporaryDirectory() as folder:
        tokenizer.save(path := f"{folder}/tokenizer.json")
        return tokenizer, Vocabulary.of_tokenizer(Path(path))


def check(units, decoded, terms, vocabulary, ignore_case):
    terms = list(dict.fromkeys([*terms, "a", "Niger", "é", "a a", "D.C."]))
    pairs = [(s, o) for o in terms for s in terms]
    tally = Scanner(terms, pairs, vocabulary, ignore_case).count([units])
    assert [tally.mentions.tolist(), tally.units.tolist(), tally.pairs.tolist()] == list(
        plain_counts.count(decoded, terms, pairs, ignore_case)
    )


def as_units(rows):
    return Units.between(np.array([i for row in rows for i in row], np.uint16), np.cumsum([0, *map(len, rows)]))


@settings(max_examples=150)
@given(st.lists(texts, min_size=1, max_size=5), term_lists, st.booleans())
def test_text_equals_the_plain_version(docs, terms, ignore_case):
    check(
        texts_as_units(pa.array(["skipped", *docs])[1:]),
        list(map(normalise_text, docs)),
        terms,
        Vocabulary.of_text(),
        ignore_case,
    )


@pytest.mark.parametrize("kind", ["byte_level", "sentence_piece"])
@settings(max_examples=200)
@given(st.lists(st.lists(texts | st.just(", (a a) "), max_size=4), min_size=1, max_size=4), term_lists, st.booleans())
def test_tokens_equal_their_decoded_text(kind, docs, terms, ignore_case):
    tokenizer, vocabulary = trained(kind)
    rows = [[i for part in parts for i in tokenizer.encode(part).ids] for parts in docs]  # odd splits, too
    check(as_units(rows), [tokenizer.decode(row) for row in rows], terms, vocabulary, ignore_case)


@settings(max_examples=200)
@given(texts, term_lists, st.integers(1, 7))
def test_rows_that_cut_a_character(text, terms, length):
    tokenizer, vocabulary = trained("byte_level")
    ids = [i for piece in text for i in tokenizer.encode(piece).ids]
    rows = [ids[i : i + length] for i in range(0, len(ids), length)] or [[]]
    check(as_units(rows), [tokenizer.decode(row) for row in rows], terms, vocabulary, False)


@pytest.mark.parametrize(
    ("text", "term", "mentions"),
    [
        ("我住在北京。北京是首都", "北京", 2),
        ("2008北京Olympics", "北京", 1),
        ("我住在Paris的Parisian区", "Paris", 1),
        ("東京タワーは東京にある", "東京", 2),
        ("コーヒーショップ", "コーヒー", 1),
        ("서울은 한국의 수도이다. 서울에", "서울", 2),
        ("ฉันอยู่ที่กรุงเทพมหานคร", "กรุงเทพ", 1),
        ("ที่Parisนะ", "Paris", 1),
        ("ไม้ ไม่ ไมล์", "ไม", 1),  # a tone mark changes the last letter
        ("ຂ້ອຍຢູ່ວຽງຈັນເດີ", "ວຽງຈັນ", 1),
        ("ខ្ញុំនៅភ្នំពេញណា", "ភ្នំពេញ", 1),
        ("ရန်ကုန်မြို့", "ရန်ကုန်", 1),
        ("रामायण", "राम", 0),
        ("सीताराम और राम", "राम", 1),
        ("مِصرَ مِصر", "صر", 0),
        ("Парижанин, Париж", "Париж", 1),
        ("✈️Paris", "Paris", 1),
    ],
)
def test_mentions_in_other_scripts(text, term, mentions):
    assert plain_counts.count([text], [term], []).mentions == [mentions]
    corpora = [(texts_as_units(pa.array([text])), Vocabulary.of_text())]
    for kind in ("byte_level", "sentence_piece"):
        tokenizer, vocabulary = trained(kind)
        corpora.append((as_units([tokenizer.encode(text).ids]), vocabulary))
    for units, vocabulary in corpora:
        assert Scanner([term], [], vocabulary).count([units]).mentions.tolist() == [mentions]


def test_compiled_code_follows_an_edit_to_a_module_that_it_imports(tmp_path):
    (tmp_path / "outer.py").write_text(
        "from holdsup.engine.corpora.compiling import cached_njit\n"
        "from holdsup.engine.inner import VALUE\n"
        "@cached_njit()\ndef value():\n    return VALUE\n"
    )
    script = (
        "import holdsup.engine; holdsup.engine.__path__.append('.')\n"
        "from holdsup.engine.outer import value\n"
        "print(value(), len(value.stats.cache_hits))"
    )
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    for number, expected in ((1, "1 0"), (1, "1 1"), (2, "2 0")):
        (tmp_path / "inner.py").write_text(f"VALUE = {number}")
        printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True)
        assert printed.strip() == expected


def test_a_special_token_is_a_boundary():
    tokenizer, vocabulary = trained("byte_level")
    row = [*tokenizer.encode("Niger").ids, 0, *tokenizer.encode("ia").ids]
    assert Scanner(["Niger", "Nigeria", "s"], [], vocabulary).count([as_units([row])]).mentions.tolist() == [1, 0, 0]


@pytest.mark.parametrize("kind", ["text", "byte_level", "sentence_piece"])
@pytest.mark.parametrize("seed", range(4))
def test_runs_of_tokens_that_come_again_in_other_surroundings(kind, seed):
    """What the kernel remembers of a run must hold wherever that run is."""
    rng = np.random.default_rng(seed)
    pieces = [*rng.choice(PIECES, 5), " ", "a", "é", "—"]
    docs = ["".join(rng.choice(pieces, n)) for n in rng.integers(0, 60, 400)]
    terms = ["".join(rng.choice(pieces, rng.integers(1, 5))) for _ in range(12)]
    if kind == "text":
        check(texts_as_units(pa.array(docs)), list(map(normalise_text, docs)), terms, Vocabulary.of_text(), seed % 2)
    else:
        tokenizer, vocabulary = trained(kind)
        rows = [encoding.ids for encoding in tokenizer.encode_batch(docs)]
        check(as_units(rows), tokenizer.decode_batch(rows), terms, vocabulary, seed % 2)


def test_long_units_and_many_terms():
    rng = np.random.default_rng(1)
    docs = ["".join(rng.choice(PIECES, n)) for n in (9000, 3000)] + ["a " * 2048, "a " * 2047, "a " * 2049]
    terms = list({"".join(rng.choice(PIECES, rng.integers(1, 5))) for _ in range(1500)})
    tally = Scanner(terms, [], Vocabulary.of_text()).count([texts_as_units(pa.array(docs))])
    assert tally.mentions.tolist() == plain_counts.count(list(map(normalise_text, docs)), terms, []).mentions
