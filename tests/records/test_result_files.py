import io
import json
import math

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripting import execute, script
from support import holdsup, holdsup_json, theory

from holdsup.errors import HoldsupError
from holdsup.metrics import Metric
from holdsup.records.text.result_contents import Contents, file_safe_name
from holdsup.records.text.result_documents import add_document
from holdsup.records.text.result_files import read_result
from holdsup.records.text.values import column_identifiers, is_outside_interval


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_result(tmp_path / name)

    return read


def cells(table):
    return {name: [None if pd.isna(cell) else cell for cell in column.tolist()] for name, column in table.items()}


def values(result):
    return {name: metric.value for name, metric in result.metrics.items()}


ROWS = {"seed": [0, None], "acc": [0.5, 1.0], "ok": [True, None], "model": ["a", None]}
FRAME = pd.DataFrame(ROWS).astype({"seed": "Int64", "ok": "boolean"})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("r.json", '[{"seed": 0, "acc": 0.5, "ok": true, "model": "a"}, {"acc": 1, "seed": "N/A"}]'),
        ("r.JSONL", '\ufeff{"seed": 0, "acc": 0.5, "ok": true, "model": "a"}\r\n\r\n{"acc": 1}'),
        ("r.yaml", "- {seed: 0, acc: 5e-1, ok: True, model: a}\n- acc: 1\n"),
        ("r.csv", "seed,acc,ok,model\n0,0.5,TRUE,a\nNA,1,,\n"),
        ("r.parquet", FRAME.to_parquet()),
    ],
)
def test_rows_are_typed_in_every_format(read, name, content):
    table = pd.read_parquet(io.BytesIO(read(name, content).tables["data"].to_parquet()))
    assert cells(table) == ROWS
    assert [column.dtype.kind for _, column in table.items()] == list("ifbO")


def test_yaml_types_only_what_can_mean_nothing_else(read):
    result = read("r.yml", "lr: 1e-5\nloss: .nan\nlang: no\nid: 025\nv: '1'\nw: !!str 2\nx: !!float '3'\nok: false\n")
    assert values(result) == {"lr": 1e-5, "loss": None, "x": 3}
    assert result.facets == {"lang": "no", "id": "025", "v": "1", "w": "2", "ok": "false"}


def test_parquet_keeps_its_index_its_digits_and_its_nested_values(read):
    frame = pd.DataFrame(
        {"acc": pd.array([0.8, 0.9], "float32"), "by": [[{"r": 1}], []], "day": pd.Timestamp(2025, 1, 2)}
    )
    result = read("r.parquet", frame.set_axis(["a", "b"]).to_parquet())
    assert values(result) == {"a_acc": 0.8, "b_acc": 0.9}
    assert result.facets == {"day": "2025-01-02 00:00:00"}
    assert cells(result.tables["data_by"])["r"] == [1]
    assert cells(read("r.parquet", frame.rename_axis("seed").to_parquet()).tables["data"])["seed"] == [0, 1]
    assert values(read("r.parquet", frame[["acc"]].head(1).to_parquet())) == {"acc": 0.8}


def test_lists_within_rows_become_tables_that_name_their_parent(read):
    runs = [
        {"seed": 7, "acc": 0.9, "test": {"f1": 0.5}, "tags": ["x"], "layers": [{"acc": 0.1, "heads": [3, 4]}, {"acc": 0.2}]},
        {"seed": 8, "acc": 0.8, "test": "skipped", "layers": [{"acc": 0.3, "heads": [5]}]},
    ]  # fmt: skip
    tables = read("r.json", json.dumps({"runs": runs, "confusion": [[1, 2], [3, 4]]})).tables
    assert cells(tables["runs"]) == {
        "seed": [7, 8],
        "acc": [0.9, 0.8],
        "test": [None, "skipped"],
        "test_f1": [0.5, None],
        "tags": ['["x"]', None],
    }
    layers = cells(tables["runs_layers"])
    assert (layers["seed"], layers["acc"], layers["parent_acc"]) == ([7, 7, 8], [0.1, 0.2, 0.3], [0.9, 0.9, 0.8])
    heads = cells(tables["runs_layers_heads"])
    assert (heads["seed"], heads["parent_row"], heads["value"]) == ([7, 7, 8], [0, 0, 2], [3, 4, 5])
    assert cells(tables["confusion"]) == {"parent_row": [0, 0, 1, 1], "position": [0, 1, 0, 1], "value": [1, 2, 3, 4]}


KEYS = st.sampled_from(["a", "b", "a_b", "a-b", "a_b_2", "a_text", "", "%", "value", "position", "parent_a", "origin"])
DOCUMENTS = st.recursive(
    st.sampled_from([0.5, "text", None, True]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=15,
)


@given(DOCUMENTS)
def test_no_value_of_any_document_is_dropped(shape):
    numbers, texts = [], []

    def made_distinct(value):
        if isinstance(value, list):
            return [made_distinct(inner) for inner in value]
        if isinstance(value, dict):
            return {key: made_distinct(inner) for key, inner in value.items()}
        if value == 0.5:
            numbers.append(len(numbers) + 0.5)
            return numbers[-1]
        if value == "text":
            texts.append(f"<{len(texts)}>")
            return texts[-1]
        return value

    contents = Contents()
    add_document(made_distinct(shape), contents)
    result = contents.to_result()
    stored = [cell for table in result.tables.values() for column in cells(table).values() for cell in column]
    assert set(numbers) <= {*values(result).values(), *stored}
    assert [text for text in texts if text not in str([result.facets, stored])] == []


def test_names_that_clash_are_both_kept_whatever_their_order(read):
    pairs = [("-1", {"r": 1}), ("1", {"r": 2}), ("a", {"b": 3}), ("a_b", 4), ("a_b_2", 5), ("%", 6), ("origin", "web")]
    for ordered in (pairs, pairs[::-1]):
        result = read("r.json", json.dumps(dict(ordered)))
        assert values(result) == {"_1_r_2": 1, "_1_r": 2, "a_b_3": 3, "a_b": 4, "a_b_2": 5, "unnamed": 6}
        assert result.facets == {"origin_2": "web"}
        assert "'-1.r' is named _1_r_2, since another has the name _1_r." in result.notes
    assert values(read("r.csv", "Acc,acc,acc\n1,2,3\n")) == {"acc": 2, "acc_2": 3, "acc_3": 1}
    assert file_safe_name("a", ["a", "a_2"]) == "a_3"


@given(st.lists(st.text("a_2 ,%é", max_size=3) | st.just("pass"), max_size=6))
def test_every_column_gets_its_own_identifier(names):
    identifiers = column_identifiers(names)
    assert len(set(identifiers)) == len(names)
    assert all(name.isidentifier() and name != "pass" for name in identifiers)
    for name in names:
        if name.isidentifier() and name != "pass":
            assert identifiers[names.index(name)] == name


@pytest.mark.parametrize(
    ("text", "metrics", "table"),
    [
        (",precision\n0,0.6\naccuracy,0.8\nmacro avg,0.7\n", {"_0_precision": 0.6, "accuracy_precision": 0.8, "macro_avg_precision": 0.7}, {"index": ["0", "accuracy", "macro avg"]}),
        (",0,accuracy\nrecall,0.5,0.8\nsupport,4,0.8\n", {"recall_0": 0.5, "recall_accuracy": 0.8, "support_0": 4, "support_accuracy": 0.8}, {"0": [0.5, 4]}),
        (",acc\nmean,0.85\n25%,0.82\n", {"mean_acc": 0.85, "_25__acc": 0.82}, {"acc": [0.85, 0.82]}),
        (",model,acc\ncount,4,4\ntop,a,\nmean,,0.5\n", {"count_model": 4, "count_acc": 4, "top_model": None, "top_acc": None, "mean_model": None, "mean_acc": 0.5}, {"model_text": [None, "a", None]}),
        ("key,value,step\nloss,0.9,0\nloss,0.5,1\n", {}, {"value": [0.9, 0.5], "step": [0, 1]}),
        ("step,value\n0,0.9\n1,0.5\n", {}, {"value": [0.9, 0.5]}),
        ("model,metric,value\na,acc,0.9\nb,acc,0.5\n", {"a_acc": 0.9, "b_acc": 0.5}, {"value": [0.9, 0.5]}),
        ("epoch,loss,val\n0,0.9,\n0,,0.7\n", {}, {"epoch": [0, 0], "val": [None, 0.7]}),
        ("model,1000,2000\na,0.3,0.4\nb,NA,n/a\n", {"a_1000": 0.3, "a_2000": 0.4, "b_1000": None, "b_2000": None}, {"model": ["a", "b"]}),
        ("model,acc,note\na,0.3,first try\nb,0.4,again\n", {"a_acc": 0.3, "b_acc": 0.4}, {"note": ["first try", "again"]}),
        ("model,task,acc\na,x,0.3\na,y,0.4\nb,x,1\n", {"a_x_acc": 0.3, "a_y_acc": 0.4, "b_x_acc": 1}, {"task": ["x", "y", "x"]}),
        ("seed,acc\n0,0.3\n1,diverged\n", {}, {"acc": [0.3, None], "acc_text": [None, "diverged"]}),
        ('p,token\n0.1,"1,000"\n0.2,a\n0.3,a\n0.4,7\n0.5,b\n', {}, {"token": ["1,000", "a", "a", "7", "b"]}),
        ("answer,ok\n```python,0\nsep=x,1\n", {"python_ok": 0, "sep_x_ok": 1}, {"ok": [0, 1]}),
        ("id,n\n9007199254740993,1\n2,1\n", {}, {"id": [9007199254740993, 2]}),
    ],
)  # fmt: skip
def test_shapes_of_csv(read, text, metrics, table):
    result = read("r.csv", text)
    assert values(result) == metrics
    assert {name: cells(result.tables["data"])[name] for name in table} == table


def test_numbers_in_quotes_stay_text_and_the_entry_says_so(read):
    result = read("r.jsonl", '{"python": "3.10"}\n{"python": "3.9"}')
    assert cells(result.tables["data"]) == {"python": ["3.10", "3.9"]}
    assert "in quotes" in result.notes[0]


def test_a_title_and_a_long_text_are_kept(read):
    assert "May 3, 2025" in read("r.csv", "May 3, 2025\nmodel,acc,f1\na,1,2\n").notes[0]
    result = read("r.json", json.dumps({"acc,none": 0.3, "template": "x" * 12_000}))
    assert values(result) == {"acc_none": 0.3}
    assert cells(result.tables["long_texts"]) == {"name": ["template"], "value": ["x" * 12_000]}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("r.csv", "model,acc\ngpt2,0.31\nbert,0.35\nmodel,acc,f1\ngpt2,0.91,0.9\n", "r.csv:4: this row looks like a header"),
        ("r.csv", "model,hits\ngpt2,3\n\nmodel,hits,f1\ngpt2,9,0.9\n", "r.csv:4: this row looks like a header"),
        ("r.csv", "model,acc\ngpt2,0.31\nrun,f1\ngpt2,0.9\n", "r.csv:3: 'f1' is text"),
        ("r.csv", "model,acc,f1\ngpt2,0.31,1\nmodel,acc\ngpt2,0.9\n", "r.csv:3: 'acc' is text"),
        ("r.csv", "gpt2,0.3\nllama,failed\nbert,0.9\n", "r.csv:2: this row looks like a header"),
        ("r.csv", ",acc,acc\n,mean,25%\nmodel,,\na,0.5,0.4\nb,0.5,0.4\n", "r.csv:2: 'mean' is text"),
        ("r.csv", "llama,NA,n/a\nbert,0.9,0.8\n", "no header row"),
        ("r.csv", "gpt2,3,4\nbert,9,8\n", "no header row"),
        ("r.csv", "gpt2,1,0\nbert,0.9,0.8\n", "no header row"),
        ("r.jsonl", '{"a": 1}\n\n{"a": \n', "r.jsonl:3: not valid JSON"),
        ("r.jsonl", '{"a": 1}\n{"a": 1, "a": 2}\n', "r.jsonl:2: the key 'a' is given twice"),
        ("r.jsonl", "", "no number"),
        ("r.json", '{"a": 1}\n{"a": 2}\n', "must end in .jsonl"),
        ("r.json", '{"a": ' + "[1, " * 40 + "1" + "]" * 40 + "}", "nested over 32"),
        ("r.json", '{"a": {"value": 0.5, "low": 0.85, "high": 0.9}}', "outside its own interval"),
        ("r.csv", "metric,value,high\nacc,0.9,0.02\n", "outside its own interval"),
        ("r.yaml", "a: !!binary AAAA\n", "r.yaml:1: this value is binary"),
        ("r.yaml", "", "no number"),
        ("r.parquet", "a,b\n", "not valid Parquet"),
    ],
)  # fmt: skip
def test_what_cannot_be_read_without_a_guess_is_refused(read, name, content, message):
    with pytest.raises(HoldsupError, match=message):
        read(name, content)


def test_an_interval_allows_for_rounding(record):
    assert not is_outside_interval(Metric(0.1 + 0.2, 0.3, 0.3))
    assert not is_outside_interval(Metric(None))
    assert is_outside_interval(Metric(0.3, low=0.3 + 1e-8))
    with pytest.raises(HoldsupError, match="outside its own interval"):
        record.add_evidence("probe", {"a": Metric(1.0, 0.0, math.nextafter(0.9, 1))})


def test_rows_above_a_second_header_cannot_make_a_theory_met(record):
    theory(record, {"evidence": "eval", "expect": "acc > 0.8"})
    (record.root / "a.csv").write_text("model,acc\ngpt2,0.31\nbert,0.35\nmodel,acc,f1\ngpt2,0.91,0.9\n")
    holdsup("import", "a.csv", "--kind", "eval", "--attach", "THEORY-001", code=2)
    assert record.check("THEORY-001").verdict == "waiting"


def test_the_output_names_what_a_check_can_use(record):
    scores = [{"subset": "default", "main,score": 0.5, "n": 3}]
    (record.root / "r.json").write_text(json.dumps({"scores": {"test": scores}, **{f"m{n}": n for n in range(40)}}))
    said = holdsup("import", "r.json", "--kind", "k")
    id = said.split()[0]
    assert "table scores_test (1 row)" in said
    assert "main_score" in said
    assert f"and 10 more metrics: `holdsup show {id}` lists all" in said
    assert all(name in holdsup("show", id) for name in ("m39", "main_score"))
    columns = {"scores_test": {"subset": "text", "main_score": "float", "n": "integer"}}
    assert holdsup_json("show", id)["columns"] == holdsup_json("import", "r.json", "--kind", "k")["columns"] == columns


@pytest.mark.parametrize(
    ("name", "text", "key"),
    [
        ("r.csv", "seed,acc,ok\n0,1,True\n1,0.5,False\n", "e3a6dd97ca4129b1"),
        ("r.csv", "model,metric,value\na,acc,1\nb,acc,0.50\n", "bc2f08dce82ab24d"),
        ("r.json", '{"n": 2, "rows": [{"a": 1, "b": true, "c": {"d": [1]}}, {"a": "N/A"}]}', "5281b1ac9728ef6a"),
    ],
)
def test_a_file_keeps_the_key_that_its_stored_entries_have(record, name, text, key):
    (record.root / name).write_text(text)
    assert holdsup_json("import", name, "--kind", "probe")["key"][:16] == key


def test_a_script_leaves_rows_and_settings(record):
    script(
        record, "probe.py", """open('r.jsonl', 'w').write('{"a": 1}\\n{"a": 2}'); open('c.yaml', 'w').write('a: b')"""
    )
    entry = execute("probe.py", result="r.jsonl", options=["--result", "c.yaml"])
    assert entry["columns"] == {"data": {"a": "integer"}}
    assert entry["notes"] == ["c.yaml is recorded only by its hash, since there is no number in it."]
