"""Aliases, journals, remotes and the author's order: in the graph, in the terminal and on the site."""

import re

import pytest
from ruled import put_item, put_page, ruled_record
from support import CLAIMS, files_of, holdsup, write

PAGE = "diary-2026.10.07.090000"


@pytest.fixture
def ruled(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return ruled_record(tmp_path)


def backlinks(record, code):
    return [(link["code"], link["relation"]) for link in record.backlinks(code)]


def page_of(record, name, format="html"):
    home = record.render(format=format).home
    return home.with_name(name + home.suffix).read_text("utf-8")


def test_an_alias_is_a_code_until_its_fields_change(ruled):
    put_item(ruled, "NOTE-001", "paper: LIT-Bell-2021-002")
    put_item(ruled, "CLAIM-001", body="As LIT-Bell-2021-002 says, in a LIT-based way, and LIT-001-LIT-001.")
    put_item(ruled, "CLAIM-002", body="[[LIT-Bell-2021-002|Bell]] and [[LIT-van Ruiz-Peña-2021-001]]")
    assert backlinks(ruled, "LIT-Bell-2021-002") == [
        ("NOTE-001", "paper"),
        ("CLAIM-001", "cites"),
        ("CLAIM-002", "cites"),
    ]
    assert ("CLAIM-002", "cites") in backlinks(ruled, "LIT-001")
    assert ruled.show("NOTE-001")["tags"] == ["birds"]
    assert '<a href="LIT-002.html" class="ref">LIT-Bell-2021-002</a>' in page_of(ruled, "CLAIM-001")
    assert not ruled.lint()
    put_item(ruled, "LIT-002", "first_author: Belle")
    assert [problem["kind"] for problem in ruled.lint()] == ["dangling"] * 3


def test_two_items_with_one_alias(record):
    (record.root / "holdsup.yaml").write_text("schemes: {LIT: {alias: 'LIT-{name}'}, NOTE: }")
    write(record, "LIT-001", "name: tides")
    write(record, "NOTE-001", "paper: LIT-tides", "[[LIT-tides]], in a LIT-based way")
    assert backlinks(record, "LIT-1") == [("NOTE-001", "paper"), ("NOTE-001", "cites")]
    assert not record.lint()
    write(record, "LIT-002", "name: tides")
    assert ["`alias`" in problem["message"] for problem in record.lint()] == [True, True]


def test_a_journal_is_searched_and_rendered_and_gives_backlinks(ruled):
    put_item(ruled, "CLAIM-001", body="[That day](../diary.d/2026/10/07/090000.md)")
    page = put_page(ruled, "---\ntitle: A wet day\n---\nWe doubted [it](../../record/lit/LIT-002.md). Puffins!")
    assert [(row["code"], row["title"]) for row in ruled.search("puffin")] == [(PAGE, "A wet day")]
    assert [(row["code"], row["context"]) for row in ruled.backlinks("LIT-2")] == [(PAGE, "We doubted it.")]
    assert "Puffins!" in holdsup("show", PAGE)
    assert PAGE not in holdsup("list")
    assert 'href="LIT-002.html"' in page_of(ruled, PAGE)
    for name in ("LIT-002", "CLAIM-001", "list.diary"):
        assert f'href="{PAGE}.html"' in page_of(ruled, name)
    assert f"({PAGE}.md)" in page_of(ruled, "LIT-002", "markdown")
    assert any(b"\\npuffins" in data for data in files_of(ruled.root / "site/search").values())
    page.unlink()
    assert not ruled.backlinks("LIT-2")
    assert PAGE not in page_of(ruled, "LIT-002")


LINKS = {
    "FAR-LIT-4": "https://github.com/someone/far/blob/main/record/papers.d/LIT-004.md",
    "FAR-CASE-012": "https://github.com/someone/far/blob/main/record/cases.d/CASE-012.md",
    "FAR-DP-003": "https://github.com/someone/far/blob/main/docs/principles.md#dp-3",
    "FAR-#7": "https://github.com/someone/far/issues/7",
    "#165": "https://example.org/issues/165",
    "DOI:10.1000/a.b-LIT-001": "https://doi.org/10.1000/a.b-LIT-001",
    "ARXIV-2504.12459v2": "https://arxiv.org/abs/2504.12459",
    "arXiv:2504.12450": "https://arxiv.org/abs/2504.12450",
}


def test_remote_codes_dois_and_issue_numbers_are_links(ruled):
    body = " ".join(f"See {text}." for text in LINKS) + " Not `#1`, C#2, #112233 or https://x.org/#3."
    put_item(ruled, "CLAIM-001", body=body)
    put_item(ruled, "LIT-001", "status: Superseded\nsuperseded_by: ['DOI:10.1000/next', LIT-002]")
    found = re.findall(r'<a href="(http[^"]*)"[^>]*>([^<]*)</a>', page_of(ruled, "CLAIM-001"))
    assert {text: url for url, text in found} == LINKS | {"https://x.org/#3": "https://x.org/#3"}
    assert re.findall(r"\]\((http[^)]*)\)", page_of(ruled, "CLAIM-001", "markdown")) == list(LINKS.values())
    assert 'href="https://doi.org/10.1000/next"' in page_of(ruled, "LIT-001")
    assert re.search(r"superseded_by +LIT-002, DOI:10.1000/next\n", holdsup("show", "LIT-1"))


def test_a_doi_is_a_link_without_any_config(record):
    write(record, "LIT-001", "summary: doi:10.1000/a(1)b", "(doi:10.1000/c), #4")
    found = re.findall(r'<a href="(http[^"]*)"', page_of(record, "LIT-001"))
    assert found == ["https://doi.org/10.1000/a(1)b", "https://doi.org/10.1000/c"]


def test_lists_keep_the_authors_order(record):
    for number in (1, 2, 3):
        write(record, f"LIT-00{number}", "tags: [zebra, ant, moth]")
        write(record, f"NOTE-00{number}", f"paper: LIT-00{number}\ntags: [own]", CLAIMS)
    write(record, "THEORY-001", "extended_by: THEORY-002")
    write(record, "THEORY-002", "source: [LIT-003, LIT-001, LIT-002]\nextends: [THEORY-004, THEORY-003]")
    write(record, "THEORY-003", "extended_by: THEORY-002")
    write(record, "THEORY-004")
    order = ["THEORY-004", "THEORY-003", "THEORY-001", "LIT-003", "LIT-001", "LIT-002"]
    assert [link["code"] for link in record.show("THEORY-2")["references"]] == order
    assert re.findall(r'href="([A-Z]+-\d+).html"', page_of(record, "THEORY-002"))[:6] == order
    assert [claim["note"] for claim in record.claims("THEORY-2")][::2] == ["NOTE-003", "NOTE-001", "NOTE-002"]
    assert record.show("NOTE-1")["tags"] == record.items("note")[0]["tags"] == ["own", "zebra", "ant", "moth"]


def test_search_covers_all_front_matter_and_show_prints_it(ruled):
    put_item(ruled, "LIT-001", "keywords: [sea birds, fog]\nhistory: [{version: 1, note: Found in a ledger}]")
    for text in ("2103.00010", "https://arxiv.org/abs/2103.00010v2", "ruiz", '"sea birds"', "ledger"):
        assert [row["code"] for row in ruled.search(text)] == ["LIT-001"], text
    assert ruled.search("doi:10.1000/tide.7")[0]["code"] == "LIT-002"
    assert not ruled.search("keywords")
    said = " ".join(holdsup("show", "LIT-1").split())
    assert "arxiv 2103.00010 keywords sea birds, fog history version: 1; note: Found in a ledger" in said
