import contextlib
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CLAIMS, REPOSITORY, attached, files_of, holdsup, holdsup_json, process, write

from holdsup.errors import HoldsupError
from holdsup.records import Record
from holdsup.records.graph import schema
from holdsup.records.graph.links import find_neighbours
from holdsup.records.graph.reliance import reliance_edges

LURIA = """
vocabularies:
  states: {label: States, terms: {Held: {}, Dropped: {}}}
remotes:
  ANTH: {url: "https://example.org/{code}.md"}
unknown_key: [passed, over]
schemes:
  LIT: &lit {dir: record/literature.d, active: Active}
  CASE:
    dir: cases
    active: Held
    fields: {status: {vocabulary: states}, tags: {derive: "{tags}", from: "about[0]"}}
    references:
      tested_by: {scheme: CASE, converse: tests, derived: true}
      tests: {scheme: [CASE, LIT], converse: tested_by}
      about: {scheme: LIT}
      twins: {scheme: CASE, converse: twins}
"""


def dump(record):
    graph = record.state().graph
    cites = [
        (s, t, text) for s, found in find_neighbours(graph).links.items() for how, t, text in found if how == "cites"
    ]
    assert sorted(c[:2] for c in cites) == graph.rows(
        "SELECT source, target FROM edges WHERE relation = 'cites' ORDER BY 1, 2"
    )
    tables = {
        name: sorted(map(repr, graph.rows(f"SELECT * FROM {name}")))
        for name in [*schema.TABLES, *schema.DERIVED, *schema.VIEWS, "search"]
    }
    return tables, record.search("word"), record.lint()


def pairs(rows):
    return [(row["code"], row["relation"]) for row in rows]


codes = st.sampled_from(["LIT-001", "LIT-1-slug", "LIT-002", "NOTE-001", "THEORY-001", "THEORY-tmpab123", "THEORY-002"])
headers = st.sampled_from(
    [
        "",
        "tags: [a, b]",
        "paper: LIT-1",
        "formerly: THEORY-tmpab123",
        "formerly: [LIT-002]",
        "extends: [THEORY-1, LIT-2]",
        "extended_by: THEORY-tmpab123",
        "a: [",
        "promote_when: see LIT-2",
    ]
)
bodies = st.sampled_from(
    ["", "A word on LIT-001. And THEORY-tmpab123.", CLAIMS, "[[LIT-2]] word word [x](THEORY-001.md)"]
)
actions = st.one_of(
    st.tuples(st.just("write"), codes, headers, bodies),
    st.tuples(st.just("write"), codes, headers, bodies),
    st.tuples(st.sampled_from(["delete", "attach", "lose"]), codes),
    st.tuples(st.just("rename"), codes, codes),
    st.tuples(st.just("config"), st.sampled_from(["", LURIA, "schemes: {LIT: , THEORY: {references: {}}}"])),
)


@settings(max_examples=40)
@given(st.lists(actions, min_size=4, max_size=14))
def test_an_update_always_equals_a_rebuild(steps):
    with tempfile.TemporaryDirectory() as folder, Record.init(Path(folder, "a")) as record:
        for number, (action, first, *rest) in enumerate(steps):
            found = list(record.root.glob(f"record/*/{first}.md")) if action != "config" else []
            if action == "write":
                write(record, first, *rest)
            elif action == "config":
                (record.root / "holdsup.yaml").write_text(first)
            elif action == "attach" and record.items():
                attached(record, {"n": number}, target=record.items()[-1]["code"])
            elif action == "lose":
                for entry in list(record.root.glob("record/evidence.d/ev-*"))[:1]:
                    shutil.rmtree(entry)
            elif action == "delete" and found:
                found[0].unlink()
            elif action == "rename" and found:
                found[0].replace(found[0].with_name(f"{rest[0]}.md"))
            record.state()
        copy = shutil.copytree(record.root, Path(folder, "b"), ignore=shutil.ignore_patterns(".holdsup"))
        with Record.open(copy) as rebuilt:
            assert dump(record) == dump(rebuilt)


def test_reading_on_several_cores_equals_reading_on_one(tmp_path, monkeypatch):
    subprocess.run([sys.executable, REPOSITORY / "benchmarks/make_record.py", tmp_path / "a", "-n", "700"], check=True)
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert process("-C", tmp_path / "a", "lint").stdout == "No problems.\n"
    monkeypatch.setattr("holdsup.records.graph.writing.CHUNK", 10**6)
    assert dump(Record.open(tmp_path / "a")) == dump(Record.open(tmp_path / "b"))


@pytest.mark.parametrize("damage", ["delete", "garbage", "middle", "cut", "drop", "folder"])
def test_a_damaged_database_is_rebuilt(record, damage):
    for number in range(1, 40):
        write(record, f"LIT-{number:03d}", body="A word on LIT-001. " * 200)
    wanted, file = dump(record), record.cache / "record.db"
    data = file.read_bytes()
    if os.name == "nt" and damage in ("delete", "folder"):  # elsewhere it can go while it is open
        record.close()
    if damage == "drop":
        with sqlite3.connect(file) as db:
            db.execute("DROP TABLE claims")
    elif damage in ("delete", "folder"):
        shutil.rmtree(record.cache)
        if damage == "folder":
            file.mkdir(parents=True)
    else:
        file.write_bytes(
            {
                "garbage": b"x" * 5000,
                "cut": data[: len(data) // 2],
                "middle": data[:90_000] + b"\xff" * 200_000 + data[290_000:],
            }[damage]
        )
    assert dump(Record.open(record.root)) == wanted == dump(record)


@pytest.mark.parametrize(
    "sql", ["SELECT missing FROM items", "SELECT * FROM nowhere", "SELEKT 1", "SELECT ?", "SELECT * FROM search('\"')"]
)
def test_a_mistake_in_a_query_is_raised_and_costs_no_database(record, sql):
    write(record, "LIT-001")
    graph = record.state().graph
    mark_database(record)
    with pytest.raises(sqlite3.DatabaseError):
        graph.rows(sql)
    assert is_marked(record)


def test_a_mistake_in_an_update_is_raised_and_costs_no_database(record, monkeypatch):
    record.state()
    mark_database(record)
    write(record, "LIT-001")
    with monkeypatch.context() as patch:
        patch.setattr("holdsup.records.graph.writing.PATH_IS_LISTED", "missing = ?")
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            record.items()
    assert [item["code"] for item in record.items()] == ["LIT-001"]
    assert is_marked(record)


def mark_database(record):
    with contextlib.closing(sqlite3.connect(record.cache / "record.db")) as db:
        db.execute("PRAGMA user_version = 7")


def is_marked(record):
    with contextlib.closing(sqlite3.connect(record.cache / "record.db")) as db:
        return db.execute("PRAGMA user_version").fetchall() == [(7,)]


def test_reading_changes_nothing_and_needs_nowhere_to_write(record):
    write(record, "NOTE-001", "paper: LIT-001", CLAIMS)
    write(record, "LIT-001")
    shutil.rmtree(record.cache)
    record.cache.write_text("in the way")
    before = files_of(record.root)
    for words in (
        "list",
        "show note-1",
        "search counts",
        "backlinks LIT-1",
        "claims",
        "impact LIT-1",
        "graph",
        "lint",
        "check",
    ):
        assert holdsup(*words.split())
        assert holdsup_json(*words.split())
    assert files_of(record.root) == before
    assert record.cache.read_text("utf-8") == "in the way"


def test_any_schemes_converses_and_derived_tags(tmp_path):
    (tmp_path / "luria.yaml").write_text(LURIA)
    (tmp_path / "cases").mkdir()
    record = Record.open(tmp_path / "cases")
    write(record, "LIT-001", "tags: probing\nformerly: [LIT-tmpab123]")
    for number, header in enumerate(
        [
            "tests: CASE-2\nabout: [[LIT-tmpab123]]",
            "tested_by: [CASE-001, CASE-3]\ntwins: CASE-3",
            "twins: CASE-2\nabout: ANTH-LIT-613",
        ],
        1,
    ):
        (tmp_path / f"cases/case-00{number}.md").write_text(
            f"---\nstatus: held\n{header}\n---\n# CASE-00{number}: From the heading\n"
        )
    (tmp_path / "cases/README.md").write_text("x")
    (tmp_path / "cases/_template.md").write_text("x")
    assert record.frame("edges")[["source", "relation", "target"]].values.tolist() == [
        ["CASE-001", "about", "LIT-001"],
        ["CASE-001", "tests", "CASE-002"],
        ["CASE-002", "twins", "CASE-003"],
        ["CASE-003", "tests", "CASE-002"],
    ]
    assert pairs(record.backlinks("case-1")) == [("CASE-002", "tested_by")]
    assert pairs(record.backlinks("CASE-2")) == [("CASE-001", "tests"), ("CASE-003", "tests"), ("CASE-003", "twins")]
    assert [(i["code"], i["title"]) for i in record.items("case", "Held", "Probing")] == [
        ("CASE-001", "From the heading")
    ]
    assert record.show("CASE-1")["tags"] == ["probing"]
    assert record.show("LIT-tmpab123")["code"] == "LIT-001"
    assert {problem["kind"] for problem in record.lint()} == {"rule"}  # the graph reads what the rules refuse
    assert record.new("case", "Next")[0] == "CASE-004"
    assert record.show("CASE-4")["status"] == "Held"


def test_a_record_with_no_config_and_no_record_at_all(tmp_path):
    assert "holdsup init" in holdsup("-C", tmp_path, "list", code=2)
    (tmp_path / "record/notes.d").mkdir(parents=True)
    assert (
        holdsup_json("-C", tmp_path / "record/notes.d", "new", "note", "Colons: 'and' \"quotes\" $x")["code"]
        == "NOTE-001"
    )
    data = holdsup_json("show", "note-1")
    assert data["title"] == "Colons: 'and' \"quotes\" $x"
    assert "| id | claim | strength | support |" in data["body"]
    assert holdsup("lint") == "No problems.\n"


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("schemes: {LIT: {dir: ../out}}", "outside"),
        ("schemes: [LIT]", "must be a mapping"),
        ("shemes: {}", "Did you mean"),
    ],
)
def test_a_bad_config(record, config, message):
    (record.root / "holdsup.yaml").write_text(f"title: x\n{config}")
    assert message in (said := holdsup("list", code=2))
    assert "holdsup.yaml:2:" in said


def test_a_number_is_not_used_again_while_the_log_speaks_of_it(record):
    code, path = record.new("theory", "First")
    attached(record, {"n": 1}, target=code)
    path.unlink()
    assert record.new("theory", "Second")[0] == "THEORY-002"
    assert "which is gone" in holdsup("lint", code=1)
    holdsup("detach", record.evidence()[0]["id"], code, "--reason", "deleted")
    holdsup("lint")


def test_search_ranks_and_takes_any_text(record):
    write(record, "LIT-972", title="Probing classifiers", body="Something else.")
    write(record, "NOTE-001", body="Long ago LIT-972 probed a café. <!-- secret -->")
    assert (
        [row["code"] for row in record.search("probe")]
        == ["LIT-972", "NOTE-001"]
        == [row["code"] for row in record.search("lit-972")]
    )
    assert "[café]" in record.search("CAFE", marks=("[", "]"))[0]["excerpt"]
    assert record.search("classif")
    assert not record.search("secret")
    assert not record.search('"probed long"')

    @given(
        st.text()
        | st.lists(st.sampled_from([*'"*():^-{}+\0', "NEAR", "AND", "NOT", "title", " ", "\ud800"])).map("".join)
    )
    def safe(text):
        assert isinstance(record.search(text), list)

    safe()


@pytest.fixture
def linked(record):
    write(record, "LIT-001", title='A "quoted" \\ <title>\x07')
    write(record, "NOTE-001", "paper: LIT-001", CLAIMS)
    write(record, "THEORY-001", "source: LIT-001")
    write(record, "THEORY-002", "extends: THEORY-001")
    write(record, "THEORY-003", "rivals: THEORY-001")
    write(record, "QUESTION-001", body="See NOTE-001#C2.")
    write(record, "QUESTION-002", body="See THEORY-002.")
    return record


def test_claims_of_a_theory_are_its_sources(linked):
    assert holdsup_json("claims", "THEORY-001", "--level", "strong")["claims"] == [
        {
            "note": "NOTE-001",
            "id": "C1",
            "claim": "Counts go with linearity",
            "strength": "strong (as a correlation)",
            "level": "strong",
            "support": "Fig. 2",
        }
    ]
    assert not linked.claims("THEORY-003")
    assert len(linked.frame("claims")) == 2
    assert linked.show("NOTE-1#c2")["level"] == "not-claimed"


def test_impact_runs_from_evidence_through_the_claim_to_the_theory(linked):
    parent = linked.add_evidence("count", {"n": 1})
    child = attached(linked, {"r": 0.8}, target="NOTE-001#C1", parents=[parent.id])
    assert linked.impact(parent.id)[-1]["path"] == [
        parent.id,
        child.id,
        "NOTE-001#C1",
        "NOTE-001",
        "THEORY-001",
        "THEORY-002",
    ]
    assert {row["code"] for row in linked.impact(parent.id)} == {
        child.id,
        "NOTE-001#C1",
        "NOTE-001",
        "THEORY-001",
        "THEORY-002",
    }
    assert "QUESTION-001" in {row["code"] for row in linked.impact("NOTE-001#C2")}
    assert [row["relations"] for row in linked.impact("THEORY-002")] == [["cites"]]
    assert linked.frame("metrics").value.sum() == 1.8


ARGUMENTS = """
reliance: [rests_on]
schemes:
  CLAIM:
    dir: .
    references:
      rests_on: {scheme: CLAIM, many: true, required: false, converse: supports}
      supports: {scheme: [CLAIM, ARG], many: true, required: false, converse: rests_on, derived: true}
      argued_by: {scheme: ARG, many: true, required: false, converse: concludes, derived: true}
      objects_to: {scheme: CLAIM, many: true, required: false}
      extends: {scheme: CLAIM, many: true, required: false}
  ARG:
    dir: .
    references:
      rests_on: {scheme: CLAIM, many: true, required: false, converse: supports}
      concludes: {scheme: CLAIM, many: true, required: false, converse: argued_by}
"""


def test_impact_follows_reliance_and_conclusions_and_not_objections(tmp_path):
    (tmp_path / "holdsup.yaml").write_text(ARGUMENTS)
    headers = {
        "CLAIM-1": "supports: CLAIM-2",
        "CLAIM-2": "",
        "ARG-1": "rests_on: CLAIM-2\nconcludes: CLAIM-3",
        "CLAIM-3": "argued_by: ARG-1",
        "CLAIM-4": "objects_to: CLAIM-1\nsummary: CLAIM-1 is wrong.",
        "CLAIM-5": "extends: CLAIM-1",
    }
    for code, header in headers.items():
        (tmp_path / f"{code}.md").write_text(f"---\ntitle: One\nstatus: Active\n{header}\n---\n")
    record = Record.open(tmp_path)
    assert reliance_edges(record.state().graph) == [
        ("ARG-1", "rests_on", "CLAIM-2"),
        ("CLAIM-2", "rests_on", "CLAIM-1"),
        ("CLAIM-3", "concludes", "ARG-1"),
    ]
    assert [row["code"] for row in record.impact("CLAIM-1")] == ["CLAIM-2", "ARG-1", "CLAIM-3"]


def test_graph_formats(linked, tmp_path):
    assert {node["id"] for node in json.loads(holdsup("graph", "THEORY-002"))["nodes"]} == {
        "THEORY-001",
        "THEORY-002",
        "QUESTION-002",
    }
    whole = linked.graph()
    for depth in range(4):
        assert set(linked.graph("LIT-1", depth).edges) == set(
            nx.ego_graph(whole, "LIT-001", depth, undirected=True).edges
        )
    holdsup("graph", "-o", tmp_path / "g.graphml")
    read = nx.read_graphml(tmp_path / "g.graphml")
    assert read.size() == 6
    assert read.nodes["LIT-001"]["title"] == 'A "quoted" \\ <title> '
    assert r'tooltip="A \"quoted\" \\ <title> "' in holdsup("graph", "--format", "dot")
    with pytest.raises(HoldsupError, match="Did you mean 'THEORY-001'"):
        linked.graph("THEROY-001")
