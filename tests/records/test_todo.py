import html
import random
import re
import shlex

import argued
import networkx as nx
import pytest
from argued import put
from click.testing import CliRunner
from support import attached, holdsup, holdsup_json, theory, write

from holdsup.cli import main
from holdsup.errors import HoldsupError
from holdsup.records.reports.weights import count_dependants

GOOD = {"met_if": {"evidence": "probe", "expect": "auc > 0.8"}}


def claim_table(*strengths):
    rows = "".join(f"| C{number} | It is so | {word} | Fig. 1 |\n" for number, word in enumerate(strengths, 1))
    return f"## Claims\n\n| id | claim | strength | support |\n|---|---|---|---|\n{rows}"


@pytest.fixture
def debate(tmp_path, monkeypatch):
    """One task of every kind, beside items that look like them and are none."""
    record = argued.make(tmp_path / "debate")
    monkeypatch.chdir(record.root)
    put(record, "THEORY-001", "Active", checks=GOOD, tags=["probes"])
    attached(record, {"auc": 0.1})
    put(record, "THEORY-002", "Proposed", checks=GOOD, tags=["probes"])
    (script := record.root / "probe.py").write_text("1")
    attached(record, {"auc": 0.91}, target="THEORY-002", inputs=[script])
    script.write_text("2")
    put(record, "CLAIM-001", "Proposed", checks=GOOD)
    attached(record, {"auc": 0.92}, target="CLAIM-001")

    put(record, "CLAIM-002", "Proposed", promote_when="A proof is\nchecked.", title="<b>*Bold*</b> \x1b[31m")
    put(record, "CLAIM-003", "Proposed", rests_on="CLAIM-002")
    put(record, "CLAIM-004", "Proposed", rests_on=["CLAIM-002", "CLAIM-003"])
    put(record, "CLAIM-005", "Rejected", rests_on="CLAIM-002")
    put(record, "CLAIM-006", "Active", rests_on="CLAIM-005", answers="QUESTION-001")
    put(record, "CLAIM-007", "Active", rests_on="CLAIM-003", objects_to="CLAIM-004")
    put(record, "QUESTION-001", "Open")
    put(record, "QUESTION-002", "Open", answered_by="CLAIM-004")
    put(record, "QUESTION-003", "Answered", answered_by="CLAIM-007")
    put(record, "TERM-001", "Active", rivals=["TERM-002", "TERM-003"])
    put(record, "TERM-002", "Active", rivals="TERM-001")
    put(record, "TERM-003", "Superseded")

    for number in range(1, 6):
        put(record, f"LIT-00{number}", "Deferred" if number == 5 else "Active")
    put(record, "NOTE-002", "Skimmed", paper="LIT-002")
    put(record, "NOTE-003", "Read", claim_table("weak: one seed", "not claimed"), paper="LIT-003")
    put(record, "NOTE-004", "Read", claim_table("weak", "**Strong**"), paper="LIT-004")
    put(record, "THEORY-003", "Active", source="LIT-001")
    put(record, "THEORY-004", "Active", source="LIT-002")
    put(record, "THEORY-005", "Active", source=["LIT-001", "LIT-003"])
    put(record, "THEORY-006", "Active", source=["LIT-001", "LIT-003", "LIT-004"])
    put(record, "THEORY-007", "Rejected", source="LIT-001", checks=GOOD)
    return record


def test_every_kind_of_task_in_its_order(debate):
    worklist = debate.todo()
    stale = worklist.broken[1].code
    assert {name: [(task.code, task.kind) for task in tasks] for name, tasks in worklist.sections.items()} == {
        "broken": [("THEORY-001", "unmet"), (stale, "evidence")],
        "ready": [("CLAIM-001", "met")],
        "undecided": [
            ("CLAIM-002", "waiting"),
            ("CLAIM-003", "no-condition"),
            ("THEORY-002", "waiting"),
            ("CLAIM-004", "no-condition"),
        ],
        "tensions": [
            ("CLAIM-006", "rests-on-retired"),
            ("TERM-001", "rivals"),
            ("QUESTION-001", "answered"),
            ("CLAIM-007", "rests-on-undecided"),
            ("THEORY-003", "unread-sources"),
            ("THEORY-004", "unread-sources"),
            ("THEORY-005", "weak-sources"),
        ],
    }
    first, second, *_ = worklist.undecided
    assert (first.dependants, first.holds_back, first.reason) == (
        3,
        ["CLAIM-003"],
        "Needs a review: A proof is checked.",
    )
    assert (second.dependants, second.holds_back, second.related) == (2, [], ["CLAIM-002"])
    assert worklist.broken[1].reason == "Stale: input probe.py has changed."
    assert holdsup_json("todo") == worklist.to_json()


def test_every_command_runs_as_printed(debate):
    commands = [task.command for tasks in debate.todo().sections.values() for task in tasks]
    for command in dict.fromkeys(commands):
        program, *words = shlex.split(command)
        result = CliRunner().invoke(main, words, input="y\n", catch_exceptions=False)
        assert (program, result.exit_code) == ("holdsup", 1 if words[0] == "check" else 0), command
    assert [debate.show(code)["status"] for code in ("CLAIM-001", "QUESTION-001")] == ["Active", "Answered"]


def test_a_tag_a_scheme_and_a_limit_narrow_it(debate):
    assert debate.todo(tag="Probes").totals == {"broken": 2, "ready": 0, "undecided": 1, "tensions": 0}
    claims = debate.todo(scheme="claim", limit=1)
    assert claims.totals == {"broken": 0, "ready": 1, "undecided": 3, "tensions": 2}
    assert [(task.code, task.dependants) for task in claims.undecided] == [("CLAIM-002", 3)]
    assert "Did you mean 'probes'" in holdsup("todo", "--tag", "probs", code=2)
    with pytest.raises(HoldsupError, match="limit"):
        debate.todo(limit=0)


@pytest.mark.parametrize(("columns", "lines"), [(80, 24), (120, 40)])
def test_it_fits_the_screen(debate, monkeypatch, columns, lines):
    for number in range(100, 160):
        put(debate, f"CLAIM-{number}", "Proposed", title="word " * 90, promote_when="word " * 90)
    monkeypatch.setenv("COLUMNS", str(columns))
    monkeypatch.setenv("LINES", str(lines))
    text = holdsup("todo")
    assert lines - 4 <= len(text.splitlines()) < lines
    assert max(map(len, text.splitlines())) <= columns
    assert "\x1b" not in text
    assert [word for word in ("Broken (2)", "Ready to promote (1)", " of 64)", "Tensions (") if word not in text] == []
    assert holdsup("todo", "--limit", "70").count("→ holdsup") == 74


def test_a_check_on_another_item_is_a_way_to_rest_on_it(record):
    assert holdsup("todo") == "Nothing is broken, undecided or in tension.\n"
    theory(record)
    needs_first = {"item": "theory-1", "status": "Active"}
    theory(record, needs_first, code="THEORY-002")
    theory(record, [needs_first, GOOD["met_if"]], code="THEORY-003")
    attached(record, {"auc": 0.1}, target="THEORY-003")
    first = record.todo().undecided[0]
    assert (first.code, first.dependants, first.holds_back) == ("THEORY-001", 2, ["THEORY-002"])


def test_what_is_met_on_an_unsettled_premise_is_not_ready_and_a_bad_file_is_broken(record):
    write(record, "LIT-001", status="Deferred")
    write(record, "LIT-002", status="Deferred")
    write(record, "NOTE-001", "paper: LIT-002")
    write(record, "THEORY-001", "source: LIT-001\nchecks: {met_if: {evidence: probe}}")
    attached(record, {"auc": 0.9})
    write(record, "THEORY-002", "summary: [")
    worklist = record.todo()
    assert [(task.kind, task.command) for task in worklist.broken] == [("fault", "holdsup lint")]
    assert worklist.ready == []
    assert [(task.code, task.holds_back, task.command) for task in worklist.undecided] == [
        ("LIT-001", ["THEORY-001"], "holdsup show LIT-001"),
        ("THEORY-001", [], "holdsup promote THEORY-001 --despite ..."),
    ]


@pytest.mark.parametrize("seed", range(20))
def test_weights_agree_with_networkx(seed):
    generator = random.Random(seed)
    edges = [(f"N{generator.randrange(40)}", f"N{generator.randrange(40)}") for _ in range(seed * 4 + 1)]
    graph = nx.DiGraph(edges)
    assert count_dependants(edges) == {base: len(nx.ancestors(graph, base)) for _, base in edges}


def test_a_long_chain_needs_no_deep_stack():
    assert count_dependants((str(number + 1), str(number)) for number in range(5000))["0"] == 5000


@pytest.mark.parametrize("format", ["html", "markdown"])
def test_the_home_page_is_the_worklist(debate, format):
    for number in range(100, 110):
        put(debate, f"CLAIM-{number}", "Proposed")
    home = debate.render(format=format).home
    text = home.read_text("utf-8")
    shown = [task.command for tasks in debate.todo(limit=10).sections.values() for task in tasks]
    words = html.unescape(re.sub("<[^>]*>", "", text)) if format == "html" else text
    position = 0
    for command in shown:
        position = words.index(command, position)
    assert "Alone holds back" in text
    assert "<b>*Bold*" not in text
    assert f"todo.undecided{home.suffix}" in text
    assert "CLAIM-109" in home.with_name(f"todo.undecided{home.suffix}").read_text("utf-8")
