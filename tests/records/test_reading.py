"""The ways that real files trip readers."""

from pathlib import Path

import pytest
from support import CLAIMS, attached, holdsup, write

from holdsup.errors import HoldsupError
from holdsup.metrics import Metric
from holdsup.records.text.claims import strength_level
from holdsup.records.text.numbers import agrees
from holdsup.yamltext import parse


def citing_sentences(record, body, header=""):
    """Write a note, and return the context of each citation of LIT-972 that the graph finds in it."""
    write(record, "LIT-972")
    write(record, "NOTE-001", header, body)
    return [row["context"] for row in record.backlinks("LIT-972")]


@pytest.mark.parametrize(
    "text",
    [
        "[it](../literature.d/LIT-972.md#top)",
        "[it](LIT-0972-a%20slug.md)",
        "LIT-972",
        "(LIT-0972)",
        "**LIT-972**'s",
        "[[LIT-972]]",
        "[[lit-972|it]]",
        "[[LIT-972#part|it]]",
        "LIT-1/LIT-972",
        "post-LIT-972",
        "[it][r]\n\n[r]: LIT-972.md",
        "$5 and LIT-972-$10",
        "<bos>\nLIT-972",
        "<div>LIT-972</div>",
        "| a | b |\n|---|---|\n| [[LIT-972|it]] | x |",
        "| a |\n|---|\n| x | LIT-972 |",
        "<!-- x --> LIT-972",
        "x[^1]\n\n[^1]: LIT-972",
    ],
)
def test_these_are_citations(record, text):
    assert len(citing_sentences(record, text)) == 1


@pytest.mark.parametrize(
    "text",
    [
        "`LIT-972`",
        "```\nLIT-972\n```",
        "    LIT-972",
        "$LIT-972$",
        "$$\nx\n=\nLIT-972\n$$",
        "https://x.org/LIT-972.md",
        "<https://x.org/LIT-972.md>",
        "[LIT-972](https://x.org/LIT-972.md)",
        "<!-- inactive-ok-file: LIT-972 — old -->",
        "a <!-- LIT-972 --> b",
        "<!--\n\nLIT-972\n\n-->",
        "ANTH-LIT-972",
        "[[ANTH-LIT-972]]",
        "SPLIT-972",
        "LIT-972x",
        "[[1,2],[3,4]]",
        "<div><!-- LIT-972 --></div>",
    ],
)
def test_these_are_not_citations(record, text):
    assert not citing_sentences(record, text)
    assert not record.lint()


def test_the_citing_sentence(record):
    body = (
        "First one. As Merullo et al. show in\n[their *paper*](LIT-972.md), r = 0.8 (Fig. 2). Last one. LIT-972 again."
    )
    assert citing_sentences(record, body) == ["As Merullo et al. show in their paper, r = 0.8 (Fig. 2)."]
    assert citing_sentences(record, "", "summary: [[LIT-972]]") == ["LIT-972"]
    assert citing_sentences(record, "", "promote_when: When LIT-972 is repeated.") == ["When LIT-972 is repeated."]


@pytest.mark.parametrize(
    ("expected", "typed"),
    [
        (
            "strong",
            [
                "strong",
                "**Strong**",
                "strong (as a correlation)",
                "strong for the exponents",
                "strong for weak coupling",
            ],
        ),
        ("weak", ["weak: one condition"]),
        ("moderate", ["moderate as reported"]),
        ("mixed", ["moderate–strong", "weak to moderate", "moderate for X; weak for Y", "strong/moderate"]),
        ("not-claimed", ["not claimed"]),
        ("unrated", ["proof", "speculative", "not supported here", "—", "", "not strong", "strongly doubted"]),
    ],
)
def test_levels(expected, typed):
    assert {strength_level(words) for words in typed} == {expected}


def test_claims_with_pipes_and_in_a_list(record):
    rows = [
        "C1 | I(S; E | S) is 0 | strong | x",
        "c02 | $|a|$ and `b|c` | **weak** | y",
        r"C3 | P(y \| x) | moderate |",
        "C4 | a | b | strong | z",
    ]
    table = "".join(f"  | {row} |\n" for row in ["ID | Claim | Strength | Support", "-|-|-|-", *rows])
    _, _, without_heading = CLAIMS.partition("Claims")
    other_table = without_heading.replace("C", "C9")
    write(record, "NOTE-001", body=f"## claims\n\n- item\n\n{table}\n```\n{CLAIMS}```\n## Other\n\n{other_table}")
    assert [(c["id"], c["claim"], c["strength"], c["level"]) for c in record.claims()] == [
        ("C1", "I(S; E | S) is 0", "strong", "strong"),
        ("C2", "$|a|$ and `b|c`", "**weak**", "weak"),
        ("C3", "P(y | x)", "moderate", "moderate"),
        ("C4", "a", "b", "unrated"),
    ]
    assert [(p["line"], p["message"][:18]) for p in record.lint()] == [(14, "C4 has more cells ")]


def test_yaml_stays_text_whatever_the_line_ends(record):
    path = write(record, "LIT-001", "tags: [no, 025]\narxiv: 2504.12450\ndate: 2026-10-01\nx: 1e-3", CLAIMS)
    clean = record.show("LIT-001")
    assert clean["tags"] == ["no", "025"]
    assert [clean["fields"][k] for k in ("arxiv", "date", "x")] == ["2504.12450", "2026-10-01", "1e-3"]
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert record.show("LIT-001") == clean


@pytest.mark.parametrize(
    "text",
    [
        "a: " + "[" * 100_000,
        "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(20)),
        "a: &a [*a]",
    ],
)
def test_yaml_past_its_limits(text):
    with pytest.raises(HoldsupError, match=r"limits|nesting|no anchor"):
        parse(text, "f.yaml")


def test_lint_lists_every_fault_with_its_line_and_hides_nothing(record):
    write(record, "LIT-001", "a: 1\na: 2")
    write(record, "LIT-002")
    write(record, "LIT-2-copy")
    write(record, "LIT-003").write_text("no front matter")
    write(record, "LIT-004").write_text("---\ntitle: a: b\n---\n")
    write(record, "LIT-005").write_bytes(b"x" * 5_000_000)
    write(
        record,
        "NOTE-001",
        "paper: LIT-009",
        "See LIT-001,\nLIT-008 and NOTE-001#C7.\n\n"
        + CLAIMS
        + "| C1 | twice | weak | |\n| 3 | x | | |\n\n| C4 | cut off | | |\n",
    )
    write(
        record,
        "THEORY-001",
        "checks:\n  met_if:\n  - {evidence: corelation}\n  - {evidence: probe, expect: auk > 1}\n  - {item: LIT-2, status: Read}",
    )
    attached(record, {"aukk": 1})
    problems = [(Path(problem["path"]).stem, problem["line"], problem["kind"]) for problem in record.lint()]
    assert problems == [
        ("LIT-001", 5, "unreadable"),
        ("LIT-002", 1, "duplicate"),
        ("LIT-003", 1, "unreadable"),
        ("LIT-004", 2, "unreadable"),
        ("LIT-005", 1, "unreadable"),
        ("LIT-2-copy", 1, "duplicate"),
        ("NOTE-001", 4, "dangling"),
        ("NOTE-001", 7, "dangling"),
        ("NOTE-001", 7, "dangling"),
        ("NOTE-001", 15, "claims"),
        ("NOTE-001", 16, "claims"),
        ("NOTE-001", 18, "claims"),
        ("THEORY-001", 6, "checks"),
        ("THEORY-001", 7, "checks"),
        ("THEORY-001", 8, "checks"),
    ]
    assert len(record.claims()) == 2
    assert "15 problems" in holdsup("lint", code=1)


@pytest.mark.parametrize(
    ("value", "right", "wrong"),
    [
        (
            0.8249,
            [
                "0.82",
                "0.8",
                ".825",
                "82%",
                "82.5 %",
                "r = 0.82",
                "GPT-2's within_10x",
                "0.82 [0.70, 0.91]",
                "0.82 (95% CI 0.70–0.91, n = 24)",
            ],
            ["0.83", "0.820", "-0.82", "82", "0.82 [0.75, 0.91]", "0,82"],
        ),
        (-0.5, ["−0.50", "–0.5", "r = —0.5", "‑0.5", "− 0.5", "r=–.5", "-50pp"], ["0.50", "+0.5"]),
        (0.5, ["0.5 [0.7 – 0.91]", "50% (70%–91%)", "0.5 on the 2nd run"], ["–0.5", "— 0.5", "r = ‒0.5", "﹣0.5"]),
        (12.0, ["12ms", "12 ms", "12°", "1.2×10¹", "1.2 x 10^1"], ["15ms", "15s", "12 M", "12bn", "12pp", "x.15"]),
        (0.012, ["1.2 percent", "1.2pp", "1.2×10⁻²", "12‰", "p < 0.05", "≥ 0.01"], ["1.2×10⁻³", "p < 0.01", "0.012pp"]),
        (1998.2, ["1,998", "2.0e3", "2k", "1998×"], ["2,000", "2000", "3k"]),
        (None, ["undefined"], ["0"]),
    ],
)
def test_a_cited_number_at_the_precision_shown(value, right, wrong):
    metric = Metric(value, 0.7, 0.91, 24)
    assert [text for text in right + wrong if agrees(text, metric, "value")] == right


def test_cited_numbers_follow_their_entry(record):
    script = record.root / "a.py"
    script.write_text("1")
    entry = record.add_evidence("probe", {"r": {"value": 0.82, "low": 0.7}}, inputs=["a.py"])
    write(
        record,
        "NOTE-001",
        body=f"[0.82](../evidence.d/{entry.id}/evidence.json#r), [0.7](../evidence.d/{entry.id}/evidence.json#r.low)",
    )
    holdsup("lint")
    script.write_text("2")
    assert "NOTE-001.md:5: '0.82' cites" in holdsup("lint", code=1)
    script.write_text("1")
    record.add_evidence("probe", {"r": {"value": 0.75, "low": 0.7}}, supersedes=entry.id)
    assert "is 0.75." in holdsup("lint", code=1)
    assert len(record.lint()) == 1
