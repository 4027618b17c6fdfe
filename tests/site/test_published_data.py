"""Evidence is published as it is stored, apart from what is private."""

import csv
import gzip
import io
import json
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import attached, files_of, theory

from holdsup.records.site.private_paths import PRIVATE_HINT, published_cells, without_paths
from holdsup.records.site.svg import clean_svg

DATA = [
    "/film/film/country",
    "/location/location/country",
    "/people/person/home/town",
    "/c/en/dog",
    "/api/users/1",
    "data/home/x/y",
    "https://example.org/home/about/team.html",
    "hf://org/model/weights.bin",
    r"\alpha\beta\gamma",
    "pass@1, img@2x.png, W@x.T and git@github.com:a/b",
    "3/4 and/or 1/2",
]
PRIVATE = [
    ("/home/alice", "…"),
    ("/home/alice/x.bin was wrong, see a/b and 3/4.", "…/x.bin was wrong, see a/b and 3/4."),
    ("/home/alice and/or others", "… and/or others"),
    ("/Users/Alice Smith/runs/x.bin", "…/x.bin"),
    (r'"C:\\Users\\alice\\x.txt"', '"…/x.txt"'),
    ("/mnt/c/Users/alice", "…"),
    ("/scratch/alice", "…"),
    ("host:/global/homes/a/alice/x", "host:…/x"),
    ("sqlite:////home/alice/x.db", "sqlite:…/x.db"),
    ("-I/home/alice/include", "-I…/include"),
    ("Al <alice@example.ac.uk>.", "Al [e-mail]."),
]


@pytest.mark.parametrize("text", DATA)
def test_data_that_looks_like_a_path_is_kept(text):
    assert without_paths(text) == text
    assert published_cells([text]) == {}


@pytest.mark.parametrize(("text", "published"), PRIVATE)
def test_folders_and_addresses_are_hidden_and_other_words_kept(text, published):
    assert without_paths(text) == published
    assert published_cells([text]) == {text: published}
    assert re.search(PRIVATE_HINT, text)


def test_any_folder_of_an_input_or_a_file_is_hidden_outside_tables():
    texts = ["input /odd/alice/runs has changed", "/odd/alice/x.json", "/odd/alice/env/bin/python", r"D:\alice\y"]
    assert without_paths(texts) == ["input …/runs has changed", "…/x.json", "…/python", "…/y"]


def test_paths_beside_an_entrys_inputs_are_hidden_and_its_data_is_kept(record):
    record.add_evidence("probe", {"a": 1}, facets={"relation": "/film/film/country"})
    assert b"/film/film/country" in b"".join(files_of(record.render().home.parent).values())
    texts = ["/odd/alice/corpus", "wrote /odd/alice/out", "/film/film/country"]
    assert without_paths(texts, ["/odd/alice/corpus", "a/b/c"]) == ["…/corpus", "wrote …/out", "/film/film/country"]


@given(st.sets(st.lists(st.sampled_from("abc"), min_size=1, max_size=4).map(lambda names: "/home/" + "/".join(names))))
def test_what_differs_still_differs(paths):
    texts = [*paths, "a@example.org", "b@example.org"]
    assert len(without_paths(dict.fromkeys(texts))) == len(texts)
    assert not re.search("home|@", str(without_paths(texts)))


def test_every_download_equals_its_stored_table(record):
    size = len(DATA)
    rng = np.random.default_rng(0)
    tables = {
        "texts": pd.DataFrame(
            {
                "/film/film/genre": DATA,
                "mixed": ["-0.25", "+3", "-1e-3", "-5%", "-", "007", 'a "b",\nc', "NA", " x ", "日本", None],
                "kind": pd.Categorical(DATA),
            }
        ),
        "numbers": pd.DataFrame(
            {
                "x": rng.normal(size=size) * 10.0 ** rng.integers(-20, 20, size),
                "id": pd.array([2**62 + 1] * (size - 1) + [None], "Int64"),
                "ok": rng.random(size) < 0.5,
                "vector": list(rng.normal(size=(size, 1200))),
            }
        ),
        "large": pd.DataFrame({"x": rng.normal(size=120_000)}),
    }
    entry = record.add_evidence("probe", {"a": -1 / 3}, tables=tables)
    files = files_of(record.render().home.parent)
    downloads = {name: data for name, data in files.items() if re.fullmatch(r"data/.*\.csv(\.gz)?", name)}
    assert len(downloads) == len(tables) + 1
    (metric,) = csv.DictReader(io.StringIO(downloads[f"data/{entry.id}.metrics.csv"].decode()))
    assert (metric["metric"], float(metric["value"])) == ("a", -1 / 3)
    for name in tables:
        stored = entry.table(name)
        data = downloads.get(f"data/{entry.id}-{name}.csv") or gzip.decompress(
            downloads[f"data/{entry.id}-{name}.csv.gz"]
        )
        header, *rows = csv.reader(io.StringIO(data.decode()))
        read = {}
        for column, cells in zip(header, zip(*rows, strict=True), strict=True):
            parse = json.loads if column in ("x", "id", "ok", "vector") else str
            read[column] = [parse(cell) if cell else None for cell in cells]
        assert read == pa.Table.from_pandas(stored).to_pydict()


@pytest.mark.parametrize("format", ["html", "markdown"])
def test_no_address_or_home_folder_of_evidence_is_published(record, format):
    theory(record, {"evidence": "probe", "table": "rows", "expect": "min(x) > 0"})
    cells = ["/home/alice/a/m.pt", "/home/alice/b/m.pt", "alice@example.org", "=1+1"]
    table = pd.DataFrame({"file": cells, "nested": [[cell] for cell in cells], "x": 1})
    facets = {"model": "/home/alice", "contact": "alice@example.org"}
    entry = attached(record, {"a": 1}, tables={"rows": table}, facets=facets)
    record.review("THEORY-001", "No.", against=True, by="Al <alice@example.org>")
    record.retract(attached(record, {"a": 2}).id, "/home/alice/x.csv mixed up train/test, says alice@example.org")
    files = files_of(record.render(format=format).home.parent)
    assert [name for name, data in files.items() if b"alice" in data] == []
    download = pd.read_csv(io.BytesIO(files[f"data/{entry.id}-rows.csv"]))
    assert download["file"].tolist() == ["…/a/m.pt", "…/b/m.pt", "[e-mail]", "'=1+1"]
    assert any("…/x.csv mixed up train/test, says".encode() in data for data in files.values())


def test_an_svg_keeps_only_what_draws_it():
    svg = b"""<?xml version="1.0"?><!-- secret --><svg xmlns="http://www.w3.org/2000/svg" onload="secret()"
    xmlns:l="http://www.w3.org/1999/xlink" xmlns:e="urn:editor" e:file="secret" width="5">
    <metadata><title>secret</title></metadata><script>secret()</script><style>@import "secret"; a > b {fill: url(#p)}</style>
    <a l:href="javascript:secret()"><set attributeName="l:href" to="javascript:secret()"/><use l:href="#p"/></a>
    <image href="https://example.org/secret.png"/><text>a &lt; b in /home/secret/x</text>
    <foreignObject><div xmlns="http://www.w3.org/1999/xhtml">label<iframe src="secret"/></div></foreignObject></svg>"""
    cleaned = clean_svg(svg).decode()
    assert "secret" not in cleaned
    for kept in ('width="5"', 'xlink:href="#p"', "a &lt; b in …/x", ">label</div>", "fill: url(#p)"):
        assert kept in cleaned
    assert clean_svg(cleaned.encode()).decode() == cleaned
    assert b"script" not in clean_svg(b"<svg><script>")
