"""`lint` against the config. Where Luria 1.2.0 has the rule, these are its outcomes too: see benchmarks/agreement.py."""

import itertools
import random
from pathlib import Path

import pytest
from ruled import CONFIG, put_item, put_page, ruled_record
from support import CLAIMS, holdsup, holdsup_json, write

from holdsup.records import Record
from holdsup.records.checks.faults import item_faults


@pytest.fixture
def ruled(tmp_path):
    return ruled_record(tmp_path)


def places(problems):
    return [(Path(problem["path"]).stem, problem["kind"]) for problem in problems]


BROKEN = [
    ("LIT-001", "published", "`published` is required"),
    ("LIT-001", "published: ''", "`published` is required"),
    ("LIT-001", "published\npublishd: 2020", "Is `publishd` meant"),
    ("LIT-001", "status", "`status` is required"),
    ("LIT-001", "status: active", "Did you mean 'Active'"),
    ("LIT-001", "status: [Active]", "takes one value"),
    ("LIT-001", "tags: []", "`tags` is required"),
    ("LIT-001", "tags: [birds, tide]", "Did you mean 'tides'"),
    ("LIT-001", "tags: birds, tides", "as a list"),
    ("LIT-001", "tags: [tides, maps]", "at most one of tides or maps"),
    ("LIT-001", "tags: [tides]\nprimary_topic: tides", "must not be written"),
    ("LIT-002", "tags: [tides, flagged]", "both flagged and tides"),
    ("LIT-001", "arxiv", "at least one of `arxiv`, `doi` or `url`"),
    ("LIT-001", "status: Superseded", "required while `status` is Superseded"),
    ("LIT-001", "superseded_by: LIT-002", "not allowed while `status` is Active"),
    ("LIT-001", "status: Superseded\nsuperseded_by: ARXIV-2103.00011", "cannot name ARXIV-2103.00011"),
    ("NOTE-001", "paper", "`paper` is required"),
    ("NOTE-001", "paper: [LIT-001]", "takes one value"),
    ("NOTE-001", "paper: CLAIM-001", "cannot name CLAIM-001"),
    ("NOTE-001", "paper: FAR-LIT-001", "cannot name FAR-LIT-001"),
    ("NOTE-001", "paper: the first one", "is not in the record"),
    ("NOTE-001", "paper: {code: LIT-001}", "is not a code"),
    ("NOTE-001", "paper: LIT-Bell-1999-002", "LIT-Bell-1999-002 is not in the record"),
    ("NOTE-001", "# unresolved-ok: LIT-009\npaper: LIT-009", "LIT-009 is not in the record"),
    ("NOTE-001", "tags: [birds]", "derived from its `paper`"),
    ("CLAIM-001", "role: thesis", "`defeated_if` is required while `role` is thesis"),
    ("CLAIM-001", "grounds: [NOTE-001, QUESTION-001]", "cannot name QUESTION-001"),
]
SOUND = [
    ("LIT-001", "tags: maps\nurl: https://example.org"),
    ("LIT-001", "status: Superseded\nsuperseded_by: [FAR-LIT-004, 'DOI:10.1000/x', LIT-002]"),
    ("NOTE-001", "paper: LIT-van Ruiz-Peña-2021-001"),
    ("NOTE-001", "paper: '[LIT-002](../lit/LIT-002.md)'\ntags: []"),
    ("CLAIM-001", "keywords: [anything]\ngrounds: LIT-001\nunheard_of: 1"),
    ("CLAIM-001", "role: thesis\ndefeated_if: A tide comes late."),
]


@pytest.mark.parametrize("config_file", ["luria.yaml", "holdsup.yaml"])
def test_each_rule_of_a_field(tmp_path, config_file):
    record = ruled_record(tmp_path, config_file)
    for code, changes, message in BROKEN:
        path = put_item(record, code, changes)
        (problem,) = record.lint()
        assert message in problem["message"], changes
        assert [problem] == record.lint([path]) == item_faults(record.state(), [problem["path"]])
        put_item(record, code)
    for code, changes in SOUND:
        put_item(record, code, changes)
        assert record.lint_report() == ([], [], []), changes
        put_item(record, code)


def test_a_fault_has_the_line_of_its_value_whatever_the_line_ends(ruled):
    path = put_item(ruled, "CLAIM-001", "grounds:\n- LIT-001\n- CLAIM-002")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert [problem["line"] for problem in ruled.lint()] == [6]


def test_a_rule_may_read_a_borrowed_field(ruled):
    put_item(ruled, "LIT-001", "tags: [flagged]")
    assert places(ruled.lint()) == [("NOTE-001", "rule")]
    put_item(ruled, "NOTE-001", "sightings: 3")
    assert not ruled.lint()


def test_unique_values(ruled):
    put_item(ruled, "LIT-003", "arxiv\ndoi: 10.1000/TIDE.7")
    assert places(ruled.lint()) == [("LIT-002", "unique"), ("LIT-003", "unique")]
    assert places(ruled.lint(["LIT-3"])) == [("LIT-003", "unique")]
    put_item(ruled, "LIT-003", "arxiv\ndoi: 10.1000/TIDE.7\nstatus: Superseded\nsuperseded_by: LIT-002")
    put_item(ruled, "LIT-tmpab123")
    problems, warnings, _ = ruled.lint_report()
    assert not problems
    assert places(warnings) == [("LIT-001", "unique"), ("LIT-tmpab123", "unique")]


def test_a_spelling_that_only_luria_refuses_is_a_warning(ruled):
    put_item(ruled, "LIT-002", "formerly: [LIT-tmpab123]")
    put_item(ruled, "CLAIM-001", "grounds: [LIT-1, LIT-tmpab123]")
    said = holdsup("-C", ruled.root, "lint")
    assert "Write LIT-001." in said
    assert said.endswith("No problems, and 2 warnings.\n")
    assert not item_faults(ruled.state())


def test_the_default_schemes_have_rules(record):
    write(record, "LIT-001", "arxiv: '2103.00010'\nextends: FAR-LIT-1", status="active")
    write(record, "LIT-002", "arxiv: '2103.00010'")
    write(record, "NOTE-001", "paper: THEORY-001\ntags: [own]")
    write(record, "THEORY-001", status="Propsed")
    write(record, "THEORY-002", "source: [LIT-1, NOTE-1]")
    expected = [("LIT-001", "unique"), ("LIT-002", "unique"), ("NOTE-001", "rule"), ("THEORY-001", "rule")]
    assert places(record.lint()) == expected


@pytest.mark.parametrize(
    ("body", "is_excused"),
    [
        ("LIT-009", False),
        ("LIT-009 <!-- unresolved-ok: LIT-9 — an example -->", True),
        ("<!-- unresolved-ok: NOTE-008, LIT-009 -->\nLIT-009", True),
        ("<!-- unresolved-ok: LIT-008 — not LIT-009 -->\nLIT-009", False),
        ("<!-- unresolved-ok: LIT-009 -->\nOne.\nLIT-009", False),
        ("<!-- unresolved-ok-block: LIT-009 -->\n\nOne.\nLIT-009", True),
        ("LIT-009\nOne.\n<!-- unresolved-ok-block: LIT-009 -->", True),
        ("<!-- unresolved-ok-block: LIT-009 -->\nOne.\n\nLIT-009", False),
        ("[x](LIT-009.md)\n\n<!-- a -->\n<!-- unresolved-ok-file: LIT-009 until 2999-01-01 -->", True),
        ("LIT-009\n\n<!-- unresolved-ok-file: LIT-009 until 2020-01-01 -->", False),
        ("LIT-009 `<!-- unresolved-ok-file: LIT-009 -->`", False),
        ("LIT-009 <!-- inactive-ok-file: LIT-009 -->", False),
        ("LIT-009\n\n<!-- unlinted-file: — quotations -->", True),
    ],
)
def test_excuses(record, body, is_excused):
    write(record, "LIT-001", body=body)
    assert places(record.lint()) == ([] if is_excused else [("LIT-001", "dangling")])


def test_an_excuse_in_front_matter_covers_the_field_below(record):
    write(record, "LIT-001", "# unresolved-ok: LIT-009\nsummary: |\n  One.\n\n  LIT-009\npromote_when: LIT-009")
    assert [problem["line"] for problem in record.lint()][-1:] == [9]
    write(record, "LIT-001", "# unresolved-ok: LIT-009\nsummary: >-\n  One,\n  LIT-009\npromote_when: LIT-009")
    assert [problem["line"] for problem in record.lint()] == [8]


def test_links_to_headings_images_and_files(record):
    headings = "## Key *results*\n## Twice\n## Twice\n## On [it](LIT-002.md)\n<a id='spot'></a>\n```\n# Fenced\n```\n"
    write(record, "LIT-001", body=f"{headings}\n{CLAIMS}")
    write(record, "LIT-002")
    (record.root / "a plot.png").write_bytes(b"")
    (record.root / "guide.md").write_text("Set up\n======\n")
    item = "../literature.d/LIT-001.md"
    sound = [f"{item}#{anchor}" for anchor in ("key-results", "twice-1", "on-it", "on-itlit-002md", "spot", "c2", "")]
    sound += ["../../a%20plot.png", "../../guide.md#set-up", "../literature.d/", "#own", "https://x.org/y", "/x", "a|b"]
    broken = [f"{item}#fenced", f"{item}#twice-2", "plot.png", "../../guide.md#setup", "#other", "../gone/"]
    lines = [f"![x]({url})" for url in sound + broken] + ["[[LIT-1#Key results]] <a@b.org>", "[[LIT-1#Results]]"]
    write(record, "NOTE-001", body="\n".join([*lines, "<!-- target-ok: later.png -->", "![x](later.png)", "## Own"]))
    flagged = [lines[problem["line"] - 5] for problem in record.lint()]
    assert flagged == [*(f"![x]({url})" for url in broken), "[[LIT-1#Results]]"]


def test_the_config_decides_what_a_broken_link_costs(record):
    write(record, "LIT-001")
    write(record, "NOTE-001", body="[the right code](LIT-001.md) ![gone](gone.png)")
    write(record, "NOTE-002", body="[excused](./LIT-001.md) <!-- target-ok: ./LIT-001.md -->")
    for settings, counts in (
        ("{}", [1, 1]),
        ("{fail_on: broken-targets}", [2, 0]),
        ("{mute: [broken-targets]}", [0, 0]),
    ):
        (record.root / "holdsup.yaml").write_text(f"lint: {settings}")
        assert [len(found) for found in record.lint_report()[:2]] == counts


PATTERNS = """
patterns:
  shaky: {match: "(a:CLAIM {status: 'Active'})-[:rests_on]->(b:CLAIM {status: 'Proposed'})", report: true}
  answered: {match: "(q:QUESTION {status: 'Open'})<-[:answers]-(c:CLAIM {status: 'Active'})", report: true}
  silent: (a:CLAIM)-[:rests_on]->(b:CLAIM)
"""


@pytest.mark.parametrize(
    ("settings", "errors", "warnings", "holding"),
    [
        ("{}", [], ["CLAIM-001", "QUESTION-001"], []),
        ("{fail_on: [shaky, answered]}", ["CLAIM-001", "QUESTION-001"], [], ["CLAIM-001"]),
        ("{mute: [shaky, inert-status]}", [], ["QUESTION-001"], []),
        ("{baseline: {shaky: 0, answered: 1}}", ["luria"], ["CLAIM-001", "QUESTION-001"], []),
    ],
)
def test_patterns_warn_or_fail(tmp_path, settings, errors, warnings, holding):
    record = ruled_record(tmp_path, more_config=f"{PATTERNS}lint: {settings}")
    put_item(record, "CLAIM-001", "answers: QUESTION-001")
    put_item(record, "CLAIM-002", "supports: CLAIM-001")
    put_item(record, "CLAIM-003", "rests_on: CLAIM-002", "<!-- pattern-ok: shaky — for now -->")
    data = holdsup_json("-C", tmp_path, "lint", code=1 if errors else 0)
    assert [name for name, _ in places(data["problems"])] == errors
    assert [name for name, _ in places(data.get("warnings", []))] == warnings
    assert [name for name, _ in places(item_faults(record.state()))] == holding


@pytest.mark.parametrize(
    ("match", "cause"),
    [
        ("MATCH (a:CLAIM) RETURN a", "`MATCH`"),
        ("(a:CLAIM)-[:rests_on]-(b:CLAIM)", "`]->` should come"),
        ("(a:CLAM)", "Did you mean 'CLAIM'"),
        ("(a:CLAIM)-[:rest_on]->(b:CLAIM)", "Did you mean 'rests_on'"),
        ("(a:CLAIM)-[:rests_on*0..]->(b:CLAIM)", "out of range"),
        ("(a:CLAIM {status: Active})", "in quotes"),
        ("", "the end"),
    ],
)
def test_a_pattern_that_cannot_be_read_is_named(tmp_path, match, cause):
    record = ruled_record(tmp_path, more_config=f'patterns: {{odd: {{report: true, match: "{match}"}}}}\n')
    (warning,) = record.lint_report().warnings
    assert (warning["path"], warning["line"]) == ("luria.yaml", CONFIG.count("\n") + 1)
    assert "the pattern odd cannot be read" in warning["message"]
    assert cause in warning["message"]
    (tmp_path / "holdsup.yaml").write_text("lint: {fail_on: [odd]}")
    assert record.lint() == [warning]
    assert not item_faults(record.state())


def test_longer_patterns_match_what_plain_loops_do(tmp_path):
    rng = random.Random(1)
    codes = [f"CLAIM-{number:03d}" for number in range(1, 13)]
    status = {code: rng.choice(["Active", "Proposed", "Rejected"]) for code in codes}
    one = set(rng.sample(list(itertools.permutations(codes, 2)), 16))
    walks = [one]
    for _ in codes:
        walks.append({(a, c) for a, b in walks[-1] for middle, c in one if middle == b})
    expected = {
        "(a:CLAIM)-[:rests_on*2..3]->(b:CLAIM {role: 'counter'})": walks[1] | walks[2],
        "(a:CLAIM)<-[:supports*]-(a)": {(a, b) for a, b in set().union(*walks) if a == b},
        "(a:CLAIM WHERE a.status IN ['Active', 'Proposed'])-[:grounds|rests_on]->(b:CLAIM WHERE b.status <> 'Active')": {
            (a, b) for a, b in one if status[a] != "Rejected" and status[b] != "Active"
        },
        "(a:CLAIM)-[:rests_on]->(b:CLAIM) WHERE NOT (:CLAIM {status: 'Active'})-[:rests_on]->(a)": {
            (a, b) for a, b in one if not any(status[c] == "Active" and d == a for c, d in one)
        },
    }
    config = "".join(f'  p{number}: {{report: true, match: "{match}"}}\n' for number, match in enumerate(expected))
    record = ruled_record(tmp_path, more_config=f"patterns:\n{config}")
    for code in codes:
        put_item(record, code, f"status: {status[code]}\nrests_on: [{', '.join(b for a, b in one if a == code)}]")
    words = [warning["message"].split() for warning in record.lint_report().warnings]
    for number, pairs in enumerate(expected.values()):
        assert {(said[1], said[4]) for said in words if said[0] == f"p{number}:"} == pairs != set()


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("published: {required: true}", "published: {requierd: true}", "Did you mean 'required'"),
        ("published: {required: true}", "published: {required: always}", "true or false"),
        ("published: {required: true}", "published: required", "must be a mapping"),
        ("vocabulary: roles", "vocabulary: role", "no vocabulary 'role'"),
        ("{role: [thesis]}", "[role]", "one field and its values"),
        ("require: at-least-one", "require: some", "`require` is 'some'"),
        ("{published:.4}", "{published.__class__}", "alias cannot be read"),
        ("allocate: merge", "allocate: merged", "Did you mean 'merge'"),
        ("schemes:\n  LIT", "reliance: [rest_on]\nschemes:\n  LIT", "Did you mean 'rests_on'"),
    ],
)
def test_a_rule_that_cannot_be_read_is_named_and_the_record_still_opens(ruled, right, wrong, message):
    config = CONFIG.replace(right, wrong, 1)
    (ruled.root / "luria.yaml").write_text(config, "utf-8")
    (problem,) = ruled.lint()
    assert message in problem["message"]
    assert problem["line"] == config[: config.index(wrong)].count("\n") + 1
    assert len(ruled.items()) == 6


def test_lint_takes_files_folders_and_codes(ruled, monkeypatch):
    put_item(ruled, "LIT-001", "published")
    put_item(ruled, "CLAIM-001", "role: nobody")
    (ruled.root / "README.md").write_text("LIT-009")
    monkeypatch.chdir(ruled.root / "record/lit")
    assert holdsup("lint", "LIT-002.md") == "No problems.\n"
    for names, count in (
        ["LIT-001.md", 1],
        [". ../claim", 2],
        ["claim-1", 1],
        ["../../luria.yaml", 2],
        ["record/claim", 1],
    ):
        assert len(holdsup_json("lint", *names.split(), code=1)["problems"]) == count
    assert "README.md is not a file that the record reads" in holdsup("lint", "../../README.md")
    assert "no such file" in holdsup("lint", "LIT-01.md", code=2)


def test_a_journal_is_history_so_its_links_only_warn(ruled):
    put_page(ruled, "LIT-009, [a](../../record/lit/LIT-001.md), [b](../../../../lit/LIT-002.md), [c](gone.md)")
    problems, warnings, _ = ruled.lint_report()
    assert (problems, places(warnings)) == ([], [("090000", "link")])
    put_page(ruled, "---\ntitle: a: b\n---\n")
    assert places(ruled.lint()) == [("090000", "journal")]
    holdsup("-C", ruled.root, "check")


def test_lurias_older_config_is_named(tmp_path):
    (tmp_path / "luria.toml").write_text("[luria]\n")
    assert "luria upgrade yaml" in holdsup("-C", tmp_path, "list", code=2)
    (tmp_path / "luria.yaml").write_text(CONFIG, "utf-8")
    assert Record.open(tmp_path).items() == []
