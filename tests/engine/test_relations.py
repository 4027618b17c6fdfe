"""Reading relations from JSON and CSV, and cleaning them."""

import json

import pytest

from holdsup.engine import Fact, load_relations
from holdsup.errors import HoldsupError

CLEAN_CSV = "relation,subject,object,template\ncapital,France,Paris,{} has\ncapital,Brazil,Brasília,{} has\n"
TYPED_CSV = "relation,subject,object,template,type\nr,a,b,{{}} is,{}\nr,c,d,,{}\n"


def test_dirty_facts_are_cleaned_and_counted(tmp_path):
    pairs = [
        ("Brazil", "Bras\\u00edlia"),
        ("Peru ", "Lima"),
        ("Peru", "Lima"),
        ("Peru", "Cusco"),
        ("Monaco", "Monaco"),
        ("Mexico", "Mexico City"),
        ("{a}", 1999),
    ]
    data = {
        "name": "r",
        "prompt_templates": ["{} has ", "no"],
        "samples": [{"subject": subject, "object": object_} for subject, object_ in pairs],
    }
    (tmp_path / "r.json").write_text(json.dumps(data), encoding="utf-8-sig")
    (relation,) = load_relations(tmp_path)
    assert relation.template == "{} has"
    assert relation.facts[:3] == [("Brazil", "Brasília"), ("Peru", "Lima"), ("Peru", "Cusco")]
    assert relation.facts[-1] == ("{a}", "1999")
    assert len(relation.cleaning) == 8
    assert set(relation.cleaning.values()) == {1}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN_CSV.replace("\n", "\r\n"),
        CLEAN_CSV.replace(",", ";"),
        "```csv\n" + CLEAN_CSV.replace("í", "i\u0301").replace("Paris,{} ", "Paris,{}\xa0") + "```\n",
        CLEAN_CSV.replace(",", "\t"),
        "sep=;\n" + CLEAN_CSV.replace(",", ";"),
        "My relations, 2026\n\n" + CLEAN_CSV.replace("\n", "\n,,,\n"),
        CLEAN_CSV.replace("relation,subject,object", " Relation , SUBJECT ,Object"),
        CLEAN_CSV.replace("Brasília,{} has", "Brasília,"),
    ],
)
def test_csv_as_people_save_it(tmp_path, text):
    (tmp_path / "r.csv").write_bytes(text.encode())
    assert load_relations(tmp_path / "*.csv")[0].facts == [Fact("France", "Paris"), Fact("Brazil", "Brasília")]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [("", "", "factual"), ("", "bias", "bias"), ("Bias.", "", "bias"), ("ｂｉａｓ", "bias", "bias")],
)
def test_a_type_may_be_on_any_row_and_in_any_spelling(tmp_path, first, second, expected):
    (tmp_path / "r.csv").write_bytes(TYPED_CSV.format(first, second).encode())
    assert load_relations(tmp_path / "r.csv")[0].type == expected


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("r.csv", CLEAN_CSV.encode("cp1252"), r"r.csv:3: this is not UTF-8"),
        ("r.csv", CLEAN_CSV.replace("Paris", "Paris, TX").encode(), r"r.csv:2: this row has a cell under no column"),
        ("r.csv", CLEAN_CSV.replace("Paris", "").encode(), r"r.csv:2: fact 1"),
        ("r.csv", CLEAN_CSV.replace("{}", "it").encode(), r"with \{\} once"),
        ("r.csv", CLEAN_CSV.replace("capital,B", "Capital,B").encode(), "r.csv:3: .*look like one relation"),
        ("r.csv", TYPED_CSV.format("factual", "bias").encode(), "r.csv:3: 'r' has a second type"),
        ("r.json", b'{"name": " ", "prompt_templates": ["{} is"], "samples": []}', "name is empty"),
        ("r.csv", b"a,b\n1,2\n", "no header row"),
        ("r.json", b'{"name": "r",\nsamples}', "r.json:2: not valid JSON"),
        ("r.json", b'{"name": "r"}', "'prompt_templates' is missing"),
    ],
)
def test_faults_are_named(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(HoldsupError, match=message):
        load_relations(tmp_path / name)
