"""`cite`, and `lint --fix`."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripting import put
from support import holdsup, holdsup_json, write

from holdsup.metrics import Metric, format_number
from holdsup.records.text.numbers import agrees, updated_text

AUC = {"value": 0.912345, "low": 0.87, "high": 0.94, "n": 1400}


def link(text, entry, anchor="#auc"):
    return f"[{text}](../evidence.d/{entry.id}/evidence.json{anchor})"


def test_a_cited_link_passes_lint_and_leads_to_the_file(record):
    entry = record.add_evidence("probe", {"auc": AUC, "bad": None})
    assert holdsup("cite", entry.id, "auc") == link("0.9123", entry) + "\n"
    assert holdsup_json("cite", "kind:probe", "auc.n")["link"] == link("1400", entry, "#auc.n")
    assert record.cite(entry.id, "auc.low", digits=3) == link("0.870", entry, "#auc.low")
    note = write(record, "NOTE-001", body=record.cite(entry.id, "auc"))
    assert (note.parent / f"../evidence.d/{entry.id}/evidence.json").is_file()
    assert not record.lint()
    for metric, message in {"auk": "Use one of: auc, bad", "auc.lo": "Did you mean 'low'", "bad": "undefined"}.items():
        assert message in holdsup("cite", entry.id, metric, code=2)
    new = record.add_evidence("probe", {"auc": 0.5}, supersedes=entry.id)
    assert f"Use {new.id}" in holdsup("cite", entry.id, "auc", code=2)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("0.9123", "0.0456"),
        ("0.91", "0.046"),
        ("**91.2%**", "**4.6%**"),
        ("an AUC of 0.912 on GPT-2", "an AUC of 0.046 on GPT-2"),
        ("0.91 (95% CI 0.87 to 0.94, n = 1,400)", "0.046 (95% CI -0.01 to 0.1, n = 20,000)"),
        ("9.1e-1", "4.6e-2"),
        ("the probe", "the probe"),
        ("0.5", "0.05"),
        ("above 0.8", None),
    ],
)
def test_a_new_number_is_written_in_the_old_ones_style(before, after):
    assert updated_text(before, Metric(**AUC), Metric(0.0456, -0.01, 0.1, 20_000), "value") == after


numbers = st.floats(-1e18, 1e18)


@given(numbers, numbers, st.sampled_from([format_number, "{:.2f}".format, "{:.1%}".format, "{:.2e}".format]))
def test_what_is_written_always_passes_lint(old, new, style):
    assert agrees(format_number(new), Metric(new), "value")
    assert agrees(updated_text(style(old), Metric(old), Metric(new), "value"), Metric(new), "value")


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_fix_changes_the_links_and_no_other_byte(record, mark, newline):
    put(record, "run.py", "1")
    old = record.add_evidence("probe", {"auc": AUC}, inputs=["run.py"])

    def text(number, entry):
        cited = link(number, entry)
        lines = [
            "---",
            "status: Read",
            "summary: >-",
            f"  It reached {cited}.",
            "history:",
            f"- note: It was {link('0.91', old)}.",
            "---",
            f"Café, {cited}; and {link('the entry', entry, '')}.",
            "",
            f"| a | {cited} |",
            "|---|---|",
            "",
            f"By [{number}][reference], and not `{link('0.91', old)}`.",
            "",
            f"[reference]: ../evidence.d/{entry.id}/evidence.json#auc",
        ]
        return (mark + newline.join(lines)).encode()

    note = write(record, "NOTE-001")
    note.write_bytes(text("0.91", old))
    put(record, "run.py", "2")
    assert "which is stale" in holdsup("lint", "--fix", code=1)
    assert note.read_bytes() == text("0.91", old)
    new = record.add_evidence("probe", {"auc": 0.853}, supersedes=old.id)
    assert "lint --fix" in holdsup("lint", code=1)
    assert f"NOTE-001.md:8: 0.91 is now 0.85, from {new.id}" in holdsup("lint", "--fix")
    assert note.read_bytes() == text("0.85", new)
    assert holdsup_json("lint", "--fix") == {"problems": [], "fixed": []}


def test_fix_leaves_to_a_person_a_condition_and_what_it_cannot_read(record):
    old = record.add_evidence("probe", {"auc": AUC, "f1": 0.5})
    body = f"{link('0.91 [0.87, 0.94]', old)} {link('0.5', old, '#f1')}"
    note = write(record, "THEORY-001", f"promote_when: It beats {link('0.91', old)}.", body)
    before = note.read_bytes()
    record.add_evidence("probe", {"auc": 0.5}, supersedes=old.id)
    assert len(holdsup_json("lint", "--fix", code=1)["problems"]) == 3
    assert note.read_bytes() == before
