import re
from datetime import date

import pytest
from ruled import put_item, ruled_record
from support import files_of, holdsup, holdsup_json, write

from holdsup.errors import HoldsupError

TEMPLATE = """---
# Advice on the status.
status: Active
number: 0
title: >-
  What is held,
  in a sentence

# Advice on the role.
role: thesis
date: '2020-01-01'
grounds:
- LIT-000
summary: The gist.
---

<!-- unresolved-ok-file: LIT-000 — a placeholder -->

# CLAIM-000: What is held

## Why CLAIM-NNN holds
"""


@pytest.fixture
def ruled(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return ruled_record(tmp_path)


def test_the_template_is_filled_in_and_the_rest_of_it_stays(ruled):
    (ruled.root / "record/claim/_template.md").write_bytes(TEMPLATE.replace("\n", "\r\n").encode("utf-8-sig"))
    code, path = ruled.new("claim", r"Tides: \1 $x", fields={"grounds": ["lit-2", "LIT-van Ruiz-Peña-2021-001"]})
    assert re.fullmatch("CLAIM-tmp[a-z0-9]{5}", code)
    assert path.read_text("utf-8").splitlines() == [
        "---",
        "# Advice on the status.",
        "status: Proposed",
        r'title: "Tides: \\1 $x"',
        "version: 1",
        "",
        "# Advice on the role.",
        "role: thesis",
        f"date: '{date.today()}'",
        "grounds: [LIT-002, LIT-001]",
        'summary: ""',
        'defeated_if: ""  # required',
        "---",
        "",
        "<!-- unresolved-ok-file: LIT-000 — a placeholder -->",
        "",
        rf"# {code}: Tides: \1 $x",
        "",
        f"## Why {code} holds",
    ]


def test_required_fields_are_left_empty_and_named(ruled):
    data = holdsup_json("new", "lit", "Bare")
    assert len(data["problems"]) == 3
    assert {"published": "", "tags": [], "arxiv": ""}.items() <= ruled.show(data["code"])["fields"].items()
    given = ["--arxiv", "https://arxiv.org/pdf/2504.12450v2", "--tag", "Maps,birds", "--set", "published=2025-04-16"]
    data = holdsup_json("new", "lit", "Whole", *given)
    assert data["problems"] == []
    assert (
        'arxiv: "2504.12450"\ntags: [maps, birds]\npublished: "2025-04-16"' in (ruled.root / data["path"]).read_text()
    )
    assert ruled.new("note", "Numbered at once", paper="LIT-1").code == "NOTE-002"
    assert "tags" not in ruled.show("NOTE-002")["fields"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("lit A --arxiv arXiv:2103.00010v3", "already in the record, as LIT-001"),
        ("lit A --url https://arxiv.org/abs/2103.00010", "as LIT-001"),
        ("lit A --doi 10.48550/arXiv.2103.00010", "as LIT-001"),
        ("lit 2103.00010", "as LIT-001"),
        ("lit A --doi https://doi.org/10.1000/tide.7", "as LIT-002"),
        ("lit A --url https://Example.org/report", "as LIT-003"),
        ("lit A --arxiv 21.03", "an arXiv id, such as"),
        ("lit A --tag bird", "Did you mean 'birds'"),
        ("lit A --set publishd=2020", "Did you mean 'published'"),
        ("lit A --set primary_topic=maps", "must not be written"),
        ("lit A --paper LIT-1", "has no field 'paper'"),
        ("note A --paper CLAIM-1", "cannot name CLAIM-001"),
        ("note A --set paper=LIT-1,LIT-2", "takes one value"),
        ("claim A --set grounds=LIT-9", "no item LIT-9"),
        ("claim A --set role", "role=thesis"),
    ],
)
def test_what_is_refused_writes_nothing(ruled, words, message):
    put_item(ruled, "LIT-003", "arxiv\nurl: https://example.org/report")
    before = files_of(ruled.root)
    assert message in holdsup("new", *words.split(), code=2)
    assert files_of(ruled.root) == before


@pytest.mark.parametrize(
    ("scheme", "status"),
    [
        ("{}", "Proposed"),
        ("{active: Held, fields: {status: {vocabulary: [Held, Rejected, Mooted]}}}", "Mooted"),
        ("{active: Current, fields: {status: {vocabulary: [Current, Superseded]}}}", "Current"),
        ("{active: Open, fields: {status: {vocabulary: [Open, Closed]}}}", "Open"),
    ],
)
def test_an_undecided_item_does_not_start_in_force(record, scheme, status):
    (record.root / "holdsup.yaml").write_text(f"schemes: {{CLAIM: {scheme}}}")
    assert record.show(record.new("claim", "One").code)["status"] == status


def test_a_template_may_put_in_force_what_has_nothing_to_prove(record):
    (record.root / "holdsup.yaml").write_text("schemes: {CASE: {dir: .}}")
    for condition, status in (("", "Active"), ("promote_when: It is seen.\n", "Proposed")):
        (record.root / "_template.md").write_text(f"---\nstatus: Active\n{condition}---\n")
        assert record.show(record.new("case", "One").code)["status"] == status


def test_the_default_schemes(record):
    statuses = [record.show(record.new(name, "no").code)["status"] for name in ("lit", "note", "theory", "question")]
    assert statuses == ["Active", "Unread", "Proposed", "Open"]
    assert record.lint_report() == ([], [], [])
    write(record, "LIT-002", "url: https://arxiv.org/abs/hep-th/9901001v2")
    with pytest.raises(HoldsupError, match="as LIT-002"):
        record.new("lit", "Again", fields={"arxiv": "hep-th/9901001"})
