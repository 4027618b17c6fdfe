import csv
import json
import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import files_of, holdsup, holdsup_json, theory

from holdsup import digests, sheets
from holdsup.errors import HoldsupError
from holdsup.records import Record


def imported(record, name, text):
    (record.root / name).write_bytes(text.encode())
    return holdsup_json("import", name, "--kind", "probe")


def values(data):
    return {name: metric["value"] for name, metric in data["metrics"].items()}


def test_json(record):
    data = imported(
        record,
        "r.json",
        '\ufeff{"model": "gpt2", "ok": true, "test": {"top-1": 0.5, "auc": {"value": 0.9, "low": 0.8, "n": 7, "se": 0.1}},'
        ' "pass": 1, "bad": NaN, "losses": [3, 2], "rows": [{"a": 1, "b": "x"}, {"a": null}]}',
    )
    assert values(data) == {"test_top_1": 0.5, "test_auc": 0.9, "test_auc_se": 0.1, "pass_": 1, "bad": None}
    assert data["metrics"]["test_auc"] == {"value": 0.9, "low": 0.8, "high": None, "n": 7}
    assert data["facets"] == {"model": "gpt2", "ok": "true", "origin": "imported"}
    assert set(data["tables"]) == {"losses", "rows"}


@pytest.mark.parametrize(
    "text",
    [
        "model,auc,f1\ngpt2,0.9,0.5\n",
        "\ufeffResults\r\n\r\n Model ;AUC;F1\r\ngpt2;0.9;.5\r\n;;\r\n",
        "Run 3, final,,\nmodel,auc,f1\ngpt2,9e-1,0.50\n",
        "metric,value\nauc,0.9\nf1,0.5\nmodel,gpt2\n",
        "Metric\tValue\tmodel\nauc\t0.9\tgpt2\nf1\t0.5\tgpt2\n",
    ],
)
def test_every_spelling_of_one_result_is_one_entry(record, text):
    assert (
        imported(record, "r.csv", text)["id"]
        == imported(record, "r.json", '{"f1": 0.5, "auc": 0.9, "model": "gpt2"}')["id"]
    )


@given(st.lists(st.text("-+.019eE_ n", max_size=5), max_size=4))
def test_a_whole_column_of_numbers_equals_its_cells(cells):
    if (whole := sheets.parse_plain_numbers(cells)) is not None:
        assert whole == [sheets.parse_number(cell, "a.csv", 1) for cell in cells]
    else:
        assert not all(map(sheets.NUMBER.fullmatch, cells))


def test_a_table_keeps_the_key_that_it_has_always_had(record):
    """Under another key, the same result imported again would count twice."""
    data = imported(record, "r.csv", "run,auc,n,note\na,0.5,3,x\nb,,1e3,y\n")
    assert data["key"][:16] == "57ab8a068c61b881"


def test_rows_with_labels(record):
    data = imported(record, "r.csv", ",auc,split\nsmall,0.7,test\nlarge,N/A,test\n")
    assert values(data) == {"small_auc": 0.7, "large_auc": None}
    assert data["facets"]["split"] == "test"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("r.csv", "auc;f1\n0,9;0,5\n", "r.csv:2: '0,9' looks like a number"),
        ("r.csv", "auc\n90%\n", "r.csv:2: '90%'"),
        ("r.csv", "run,auc\na,0.9\nb,failed\n", "r.csv:3: 'failed' is text"),
        ("r.csv", "metric,value,low\nf1,1,0\nauc,about 0.9,0.8\n", "r.csv:3: the value, low"),
        ("r.json", '{"auc": 1, "auc": 2}', "given twice"),
        ("r.json", '{"auc": "0.9"}', "no number"),
        ("r.json", '{"auc": 1, "origin": "computed"}', "reserved"),
        ("r.json", '{"auc": {"value": 1, "low": 2, "high": 0}}', "low above high"),
        ("r.json", "[" * 100_000, "nested"),
        ("r.xlsx", "", "only JSON, JSON Lines, YAML, CSV and Parquet"),
    ],
)
def test_faults_leave_nothing_behind(record, name, text, message):
    (record.root / name).write_text(text)
    before = files_of(record.root)
    said = holdsup("import", name, "--kind", "probe", code=2)
    assert message in said
    assert said.count("\n") == 1
    assert files_of(record.root) == before


@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
def test_bytes_that_are_not_utf_8_are_reported_on_their_line(record, mark):
    (record.root / "r.csv").write_bytes(mark + b"run,auc\na,1\n\xff,2\n")
    assert "r.csv:3: this is not UTF-8" in holdsup("import", "r.csv", "--kind", "probe", code=2)


def test_a_bad_target_is_found_before_anything_is_filed(record):
    theory(record)
    (record.root / "r.json").write_text('{"auc": 1}')
    holdsup("import", "r.json", "--kind", "probe", "--attach", "THEORY-001", "--attach", "THEORY-009", code=2)
    assert not record.evidence()


def test_numbers_from_numpy_and_what_is_no_number(record):
    assert record.add_evidence("probe", {"a": np.float32(0.5), "b": np.array(2)}).metrics["b"].value == 2
    for value in (True, "0.9", [1], {"mean": 1}):
        with pytest.raises(HoldsupError):
            record.add_evidence("probe", {"a": value})


def test_an_export_holds_no_formula(record):
    texts = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "a;=1", "plain"]
    table = pd.DataFrame({"=name": texts, "kind": pd.Categorical(texts), "x": -1 / 3})
    entry = record.add_evidence("probe", {"n": {"value": None, "reason": "=cmd"}}, tables={"rows": table})
    for ending in ("csv", "json", "parquet"):
        holdsup("export", entry.id, "--table", "rows", "-o", f"out.{ending}")
    holdsup("export", entry.id, "-o", "metrics.csv")
    text = (record.root / "out.csv").read_text("utf-8") + (record.root / "metrics.csv").read_text("utf-8")
    cells = [cell for row in csv.reader(text.splitlines()) for cell in row]
    assert {cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))} == {repr(-1 / 3)}
    assert '"a;=1"' in text
    assert json.loads((record.root / "out.json").read_text("utf-8"))[0] == {
        "=name": "=1+1",
        "kind": "=1+1",
        "x": -1 / 3,
    }
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), table)
    assert "never written over" in holdsup("export", entry.id, "-o", entry.folder / "evidence.json", code=2)


def test_a_large_input_is_read_once(record, monkeypatch):
    theory(record, {"evidence": "probe"})
    (record.root / "big.bin").write_bytes(bytes(2**21))
    time.sleep(0.05)
    record.attach(record.add_evidence("probe", {"n": 1}, inputs=["big.bin"]).id, "THEORY-001")
    monkeypatch.setattr(digests.FileHasher, "advance", None)
    assert Record.open().check("THEORY-001").verdict == "met"


def test_line_ends_across_blocks(tmp_path, monkeypatch):
    import hashlib

    (path := tmp_path / "a.txt").write_bytes(text := b"a\r\nb\r\r\n\r\nc\rd\r")
    for size in range(1, 8):
        monkeypatch.setattr(digests, "BLOCK_BYTES", size)
        monkeypatch.setattr(digests, "PROGRESS_BYTES", 2 * size)
        assert digests.FileHasher(path).finish() == hashlib.sha256(text.replace(b"\r\n", b"\n")).hexdigest()
