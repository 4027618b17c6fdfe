import pytest
from support import attached, files_of, holdsup, holdsup_json, theory, write

from holdsup.errors import HoldsupError
from holdsup.records.text.splicing import promoted_text

GOOD = {"evidence": "probe", "expect": "auc > 0.8"}
ENTRY = "- version: {}\n  date: '2027-01-02'\n  note: \"n\"\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("status: Proposed\npromote_when: x\n", "status: Active\nversion: 2\nhistory:\n" + ENTRY.format(2)),
        (
            "# é 東京\nstatus: 'Proposed'  # why\npromote_when: >-\n  one\n  two\n\n# kept\nversion: \"3\"\nz: 025\n",
            "# é 東京\nstatus: 'Active'  # why\n\n# kept\nversion: \"4\"\nz: 025\nhistory:\n" + ENTRY.format(4),
        ),
        (
            "history:\n  - version: 2\n    note: |\n      a - b\n\npromote_when: a\n  b  # note\nstatus: Deferred\nversion: 2\n",
            "history:\n  - version: 2\n    note: |\n      a - b\n  - version: 3\n    date: '2027-01-02'\n    note: \"n\"\n\n# note\nstatus: Active\nversion: 3\n",
        ),
        (
            "status: P\nversion: 1\nhistory: []\n",
            "status: Active\nversion: 2\nhistory: [{version: 2, date: '2027-01-02', note: \"n\"}]\n",
        ),
        (
            "status: P\nhistory:\nversion: 1\npromote_when: x\n",
            "status: Active\nhistory:\n" + ENTRY.format(2) + "version: 2\n",
        ),
        (
            "status: P\nversion: 1\nhistory:\n- {version: 1}\npromote_when: x\n",
            "status: Active\nversion: 2\nhistory:\n- {version: 1}\n" + ENTRY.format(2),
        ),
    ],
)
@pytest.mark.parametrize(("bom", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_nothing_else_in_the_file_changes(before, after, bom, newline):
    def file(header):
        return bom + f"---\n{header}---\nstatus: Proposed\nno final newline".replace("\n", newline)

    assert promoted_text(file(before), "f.md", "Active", "n", "2027-01-02") == file(after)


def test_what_cannot_be_spliced_is_refused():
    with pytest.raises(HoldsupError, match="without disturbing"):
        promoted_text("---\nstatus: &s Proposed\nother: *s\n---\n", "f.md", "Active", "n", "2027-01-02")


def test_promotion_asks_cites_and_is_watched_afterwards(record):
    write(record, "QUESTION-001", "answered_by: THEORY-001")
    theory(record, [GOOD, {"review": "reader"}], prose="The probe works.")
    assert "waiting" in holdsup("check", "THEORY-001", code=1)
    holdsup("promote", "THEORY-001", "--yes", code=1)
    entry = attached(record, {"auc": 0.9})
    record.review("THEORY-001", "fine")
    before = files_of(record.root)
    assert "+status: Active" in holdsup("promote", "THEORY-001", "--dry-run")
    holdsup("promote", "THEORY-001", code=2, answer="n\n")
    holdsup("promote", "THEORY-001", "--json", code=2)
    assert files_of(record.root) == before
    assert "QUESTION-001, which is still Open" in holdsup("promote", "THEORY-001", answer="y\n")

    fields = holdsup_json("show", "THEORY-001")["fields"]
    assert fields["status"] == "Active"
    assert "promote_when" not in fields
    assert "checks" in fields
    assert "The probe works." in fields["history"][0]["note"]
    assert entry.id in fields["history"][0]["note"]
    assert holdsup_json("check")["items"][0]["verdict"] == "met"
    record.retract(entry.id, "wrong")
    assert holdsup_json("check", code=1)["items"][0]["verdict"] == "waiting"


def test_a_prose_condition_outlives_its_promotion(record):
    theory(record)
    record.review("THEORY-001", "fine")
    record.promote("THEORY-001")
    assert (record.check("THEORY-001").verdict, record.check("THEORY-001").condition) == ("met", "It holds.")
    attached(record, {"auc": 0.1})
    holdsup("check", code=1)


def test_a_plan_is_looked_at_again(record):
    theory(record, GOOD)
    attached(record, {"auc": 0.9})
    plan = record.plan_promotion("THEORY-001")
    attached(record, {"auc": 0.1})
    with pytest.raises(HoldsupError, match="unmet"):
        record.promote(plan)
