"""Backlinks read the right way round, and lead to each citing sentence."""

import re

from support import theory, write

CITING = "First. LIT-1 opens, and *[[LIT-001|it]]* closes. Nothing here.\n\n- As Okoro et al. say, [it](LIT-001.md) holds. Last."
SENTENCES = {
    "1": "LIT-1 opens, and it closes.",
    "3": "As Okoro et al. say, it holds.",
    "4": "After LIT-tmpabcde.",
    "5": "If LIT-001 repeats.",
}


def cited_record(record):
    write(record, "LIT-001", "formerly: LIT-tmpabcde")
    write(record, "THEORY-001", "summary: After LIT-tmpabcde.\npromote_when: If LIT-001 repeats.", CITING)
    return record.render().home.parent


def test_every_citing_sentence_is_listed_and_has_its_anchor(record):
    site = cited_record(record)
    page = (site / "LIT-001.html").read_text("utf-8")
    assert dict(re.findall(r'href="THEORY-001.html#cite:LIT-001:(\d)">([^<]*)', page)) == SENTENCES
    citing_page = (site / "THEORY-001.html").read_text("utf-8")
    anchored = dict(re.findall(r'id="cite:LIT-001:(\d)"><a[^>]*>([^<]*)', citing_page))
    assert anchored == {"1": "LIT-1", "2": "it", "3": "it", "4": "LIT-tmpabcde", "5": "LIT-001"}
    markdown = record.render(format="markdown").home.with_stem("LIT-001").read_text("utf-8")
    assert re.findall("“(.*)”", markdown) == list(SENTENCES.values())


def test_headings_say_what_this_item_is_to_the_others(record):
    write(record, "LIT-001", "superseded_by: LIT-002", status="Superseded")
    write(record, "LIT-002")
    write(record, "LIT-003", "extends: LIT-002")
    write(record, "NOTE-001", "paper: LIT-002")
    theory(record, body="On LIT-002.")
    page = record.render().home.with_stem("LIT-002").read_text("utf-8")
    assert dict(re.findall(r'<h3>([^<]*)</h3><ul class="backlinks">\s*<li><a[^>]*>([^<]*)', page)) == {
        "supersedes": "LIT-001",
        "extended by": "LIT-003",
        "notes on it": "NOTE-001",
        "cited by": "THEORY-001",
    }
    markdown = record.render(format="markdown").home.with_stem("LIT-002").read_text("utf-8")
    assert "**Supersedes**\n\n- [LIT-001]" in markdown


def test_a_backlink_leads_to_its_sentence_and_marks_it(record, browser):
    site = cited_record(record)
    page = browser.new_page()
    for sentence in SENTENCES.values():
        page.goto((site / "LIT-001.html").as_uri())
        page.get_by_text(sentence).click()
        page.wait_for_selector("mark.citing")
        assert "".join(page.locator("mark.citing").all_text_contents()) == sentence
    page.close()
