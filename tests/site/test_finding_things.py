"""Filters, search, previews, the graph and tables, in Chromium and from disk."""

import csv
import json
import random
import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest
import tricky
from playwright.sync_api import expect
from support import CLAIMS, attached, holdsup, theory, write

from holdsup.records import Record
from holdsup.records.site import list_pages, table_rows
from holdsup.records.site.searching import MAX_WORD_LENGTH

CONFIG = """
schemes:
  LIT: {axis: line}
  NOTE: {axis: line, fields: {line: {derive: "{line}", from: paper}}}
  THEORY:
  QUESTION:
journals:
  diary: {dir: record/diary.d}
"""
WORDS = "alpha alps beta Bêta gamma ΓΆΜΜΑΣ kappa δέλτα 42 4242 naïve Straße ﬁne 词频 频率 统计词 データ".split()
PAPERS = range(1, 131)
LONG_WORD = "x" * MAX_WORD_LENGTH
LONG_FORMULA = "+".join(f"a_{{{number}}}" for number in range(40))


class Site(NamedTuple):
    record: Record
    folder: Path
    bodies: dict[str, str]  # of the papers
    entry: str
    stale: str


def write_papers(record):
    chance = random.Random(0)
    bodies = {}
    for number in PAPERS:
        code = f"LIT-{number:03d}"
        bodies[code] = " ".join(chance.sample(WORDS, 4))
        header = f"tags: [{chance.choice(['Birds', 'birds', 'maps'])}]\nline: {chance.choice(['north', 'south'])}"
        write(record, code, header, bodies[code] + " See QUESTION-001.", chance.choice(["Active", "Deferred"]))
    return bodies


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    record = Record.init(tmp_path_factory.mktemp("finding") / "record")
    (record.root / "holdsup.yaml").write_text(CONFIG)
    bodies = write_papers(record)
    write(
        record,
        "LIT-200",
        "authors: [Ada Okonkwo]\narxiv: 2504.12459\nformerly: [LIT-tmpk5car]\ntags: [tides]\nline: east",
    )
    write(record, "LIT-201", body=f"On 2504.12459, 2504.12459 and LIT-tmpk5car. {LONG_WORD}a")
    filler = "Filler.\n\n" * 80
    write(record, "NOTE-001", "paper: LIT-200", f"{CLAIMS}\n{filler}A quokka sleeps here. {LONG_WORD}b")
    long_url = "https://example.org/" + "long" * 60
    body = f"See NOTE-001#C2 and ${LONG_FORMULA}$.\n\n{CLAIMS.replace('Fig. 2', long_url).replace('Counts', 'Sums')}"
    write(
        record, "NOTE-002", body=body + "\n## More\n\n| a | n |\n|-|-|\n| x | 1,200 |\n| y | −3 |\n| z | 40 |\n| w | |"
    )
    write(record, "QUESTION-001", body="After LIT-001.")
    theory(record, {"evidence": "probe", "expect": "acc > 0.5"})
    theory(record, {"all": [{"evidence": "other", "expect": "a > 0"}, {"review": "design"}]}, code="THEORY-002")
    write(record, "THEORY-003", "extends: THEORY-001\nsource: LIT-200\ntags: [BIRDS]", title="On $x^2$")
    (record.root / "record/diary.d/2026/10").mkdir(parents=True)
    (record.root / "record/diary.d/2026/10/07.md").write_text("# A wombat\n\nRead THEORY-003.")

    rows = pd.DataFrame({"year": range(1990, 2590), "gain": [0.5 + (number * 7 % 600) * 1e-9 for number in range(600)]})
    rows.loc[0, "gain"] = None
    metrics = {"acc": 0.91234567, "year": 2019, "lost": {"value": None, "reason": "=1+1"}}
    metrics |= {f"m{number}": -number for number in range(60)}
    entry = attached(record, metrics, stance="supports", facets={"model": "pythia-70m"}, tables={"rows": rows})
    (record.root / "a.py").write_text("1")
    stale = attached(record, {"a": 1}, "other", "THEORY-002", "supports", inputs=[record.root / "a.py"])
    record.attach(stale.id, "NOTE-001#C1", "supports")
    (record.root / "a.py").write_text("2")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(list_pages, "ITEMS_PER_PAGE", 50)
        patch.setattr(list_pages, "MAX_TASKS", 1)
        patch.setattr(list_pages, "CLAIMS_PER_PAGE", 2)
        return Site(record, record.render().home.parent, bodies, entry.id, stale.id)


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page()


@pytest.fixture
def visit(tab, site):
    faults = []
    listeners = {
        "console": lambda message: faults.append(message.text),
        "pageerror": lambda error: faults.append(error),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def go_to(url, width=1280):
        tab.set_viewport_size({"width": width, "height": 700})
        tab.goto(f"{site.folder.as_uri()}/{url}")
        return tab

    yield go_to
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not faults


def test_filters_cover_the_whole_list_together_and_last_through_back(visit, site):
    def wanted(**facets):
        items = site.record.items(**facets)
        return [item["code"] for item in items if site.record.show(item["code"])["fields"].get("line") == "north"]

    page = visit("list.lit~2.html")
    expect(page.locator(".count")).to_have_text("132 in all, of which 50 are on this page")
    page.click("[aria-label='Filter by status'] >> text=Active")
    page.select_option("[name=tag]", "birds")
    page.select_option("[name=line]", "north")
    codes = wanted(scheme="LIT", status="Active", tag="birds")
    expect(page.locator(".filtered .code")).to_have_text(codes)
    expect(page.locator(".count")).to_contain_text(f"{len(codes)} match")
    page.fill(".filter", "ABOUT lit-1")
    codes = [code for code in codes if re.match("LIT-0*1", code)]
    expect(page.locator(".filtered .code")).to_have_text(codes)
    page.click(".filtered .code")
    page.wait_for_url(f"**/{codes[0]}.html")
    page.go_back()
    expect(page.locator(".filtered .code")).to_have_text(codes)
    expect(page.locator(".filter")).to_have_value("ABOUT lit-1")


@pytest.mark.parametrize(
    ("url", "first_cells"),
    [
        ("list.lit.html?scheme=&line=East", ["LIT-200", "NOTE-001"]),  # a note borrows its paper's
        ("tag.birds.html?scheme=THEORY", ["THEORY-003"]),
        ("list.theory.html?verdict=waiting", ["THEORY-002"]),
        ("list.theory.html?tag=nothing", []),
        ("todo.undecided.html?scheme=THEORY&verdict=waiting", ["THEORY-002"]),
        ("claims.html?q=cause", ["NOTE-001#C2", "NOTE-002#C2"]),
        ("claims.strong.html?tag=tides", ["NOTE-001#C1"]),
    ],
)
def test_a_filter_in_the_url(visit, url, first_cells):
    page = visit(url)
    expect(page.locator(".count")).to_contain_text(f"{len(first_cells)} match")
    expect(page.locator(".filtered .code")).to_have_text(first_cells)


def test_a_filtered_row_keeps_the_formula_in_its_title(visit):
    expect(visit("list.theory.html?tag=birds").locator(".filtered math")).to_have_count(1)


def test_search_data_holds_no_comment_and_nothing_of_a_file_that_cannot_be_read(record):
    write(record, "NOTE-001", "venue: A <!-- SECRET --> B\ntags: ['a %%SECRET%%']", "Plain %%SECRET%% <!-- SECRET -->")
    write(record, "NOTE-002").write_text("---\na: [\n---\nSECRET")
    data = b"".join(path.read_bytes() for path in record.render().home.parent.glob("search/*"))
    assert b"Plain" in data
    assert b"SECRET" not in data.upper()


def test_the_list_of_evidence_filters_too(visit, site):
    page = visit("evidence.html")
    page.click("[aria-label='Filter by status'] >> text=stale")
    expect(page.locator(".filtered a.id")).to_have_text([site.stale])


def plain_fold(text):
    letters = [letter for letter in unicodedata.normalize("NFKD", text) if not "\u0300" <= letter <= "\u036f"]
    return unicodedata.normalize("NFC", "".join(letters)).lower().replace("ς", "σ")


def plainly_matches(body, query):
    words = plain_fold(body).split()
    is_unspaced = re.compile("[ぁ-龥]").match
    return all(
        any(term in word if is_unspaced(term) else word.startswith(term) for word in words)
        for term in plain_fold(query).split()
    )


def test_search_finds_what_reading_every_text_finds(visit, site):
    chance = random.Random(1)
    terms = [word[:length] for word in WORDS for length in (2, 3, 9) if not word.isdigit()]
    terms += ["频", "词", "计词", "频词", "ﾃﾞｰﾀ", "テータ", "BETA", "γαμμας", "4242", "ØØ"]
    queries = [*terms, *(" ".join(chance.sample(terms, 2)) for _ in range(40))]
    script = "queries => Promise.all(queries.map(async query => (await holdsup.search(query)).map(hit => hit[0])))"
    for query, codes in zip(queries, visit("index.html").evaluate(script, queries), strict=True):
        expected = {code for code, body in site.bodies.items() if plainly_matches(body, query)}
        assert site.bodies.keys() & codes == expected, query


def test_search_shows_the_words_and_opens_at_them(visit, site):
    page = visit("index.html")
    page.keyboard.press("/")
    first = page.locator(".search li a").first
    for query, link, marked in (
        ("okonk", "LIT-200.html", "Okonkwo"),
        ("https://arxiv.org/abs/2504.12459v2", "LIT-200.html", None),
        ("counts cause", "NOTE-001.html#C2", "Counts"),
        ("LIT-tmpk5car", "LIT-200.html", None),
        ("note 2#c1", "NOTE-002.html#C1", None),
        ("tides note", "NOTE-001.html", "note"),
        ("pythia", f"{site.entry}.html", "pythia"),
        ("wombat", "diary-2026.10.07.html", "wombat"),
        (site.stale[:8], f"{site.stale}.html", None),
        ("quokka", "NOTE-001.html#:~:text=quokka%20sleeps%20here", "quokka"),
    ):
        page.fill(".search input", query)
        expect(first).to_have_attribute("href", link)
        if marked:
            expect(first.locator("mark").first).to_have_text(marked)
    first.click()
    expect(page.get_by_text("A quokka sleeps here.").first).to_be_in_viewport()
    page.wait_for_load_state()
    assert {code for code, _ in page.evaluate(f"holdsup.search('{LONG_WORD}a')")} == {"LIT-201", "NOTE-001"}


def test_search_can_show_all_its_hits(visit, site):
    page = visit("index.html")
    page.click(".open-search")
    page.fill(".search input", "see question")
    expect(page.locator(".search [role=status]")).to_have_text(f"The first 12 of {len(PAPERS)} found")
    page.click(".show-all")
    expect(page.locator("main .hits li")).to_have_count(len(PAPERS))
    page.locator("main .hits li").last.scroll_into_view_if_needed()
    expect(page.locator("main .hits li").last.locator(".small mark")).to_have_text(["See", "QUESTION"])


def test_previews_of_a_claim_and_an_entry(visit, site):
    page = visit("NOTE-002.html")
    page.hover(".prose a[href='NOTE-001.html#C2']")
    expect(page.locator(".preview")).to_contain_text("NOTE-001#C2 not claimedCounts cause it")
    visit("NOTE-001.html").hover(".beside a.id")
    expect(page.locator(".preview")).to_contain_text("input a.py has changed")


def test_the_graph_shows_two_steps_and_more_on_demand(visit):
    page = visit("THEORY-001.html")
    page.click(".explore")
    expect(page.locator(".tree > .left > li > .node", has_text="THEORY-003")).to_contain_text("extends")
    page.hover("[id='Node LIT-200'] .ref")
    expect(page.locator(".preview")).to_contain_text("About lit-200")
    expect(page.locator("[id='Node NOTE-001']")).to_have_count(0)
    page.click("[id='Toggle LIT-200']")
    page.click("[id='Node NOTE-001'] .ref")
    page.wait_for_url("**/NOTE-001.html")
    page.go_back()
    expect(page.locator("[id='Node NOTE-001']")).to_contain_text("paper")
    page.uncheck("text=Mentions")
    expect(page.locator("[id='Node LIT-201']")).to_have_count(0)

    visit("graph.html?item=question-1")
    expect(page.locator(".tree > .left > li > .node")).to_have_count(7)
    page.click(f"text={len(PAPERS) - 7} more")
    expect(page.locator(".tree > .left > li > .node")).to_have_count(19)


def test_tables_expand_and_sort_by_every_digit(visit, site):
    page = visit(f"{site.entry}.html")
    years = page.locator(".data tbody td:first-child")
    expect(years).to_have_text([str(year) for year in range(1990, 2000)])
    page.click("text=Expand")
    page.click(".shown >> text=Show all")
    expect(years).to_have_count(600)
    stored = site.record.state().entry(site.entry).table("rows")
    for ascending in (True, False):
        page.click("[aria-label='Sort by gain']")
        expect(years).to_have_text(list(map(str, stored.sort_values("gain", ascending=ascending).year[:500])))

    names = page.locator(".metrics tbody th:visible")
    expect(names).to_have_count(25)
    page.click("text=Show all 63 metrics")
    page.click("[aria-label='Sort by value']")
    expect(names).to_have_text([*(f"m{number}" for number in range(59, -1, -1)), "acc", "year", "lost"])
    expect(page.locator("#m-year b")).to_have_text("2019")
    with open(site.folder / page.get_attribute("text=Download the metrics", "href"), encoding="utf-8") as file:
        rows = {row["metric"]: row for row in csv.DictReader(file)}
    assert (len(rows), rows["acc"]["value"], rows["m1"]["value"]) == (63, "0.91234567", "-1.0")
    assert rows["lost"]["reason"] == "undefined: =1+1"

    visit("NOTE-002.html").click("th:text-is('n')")
    expect(page.locator(".prose table:not(.claims) td:first-child")).to_have_text(list("yzxw"))


def test_looks(visit):
    page = visit("NOTE-002.html")
    assert page.locator("td.claim").first.bounding_box()["width"] > 250
    assert visit("NOTE-002.html", width=360).evaluate("document.documentElement.scrollWidth") == 360
    visit("THEORY-001.html", width=360)
    for selector in (".verdict h2 .badge", ".contents"):
        expect(page.locator(selector)).to_be_in_viewport()


def page_of(site, name):
    return (site.folder / f"{name}.html").read_text("utf-8")


def test_the_local_graph_has_each_link_on_its_side_and_counts_the_rest(site):
    def sides(code):
        nodes = re.findall(r'<a href="([^"]*)\.html"[^>]*><title>.*?<circle cx="(\d+)"', page_of(site, code))
        return [sorted(other for other, x in nodes if (int(x) > 150) == on_right) for on_right in (False, True)]

    assert sides("THEORY-001") == [["THEORY-003", site.entry], []]
    assert sides("THEORY-003") == [["diary-2026.10.07"], ["LIT-200", "THEORY-001"]]
    assert sides("LIT-001") == [["QUESTION-001"], ["QUESTION-001"]]
    assert len(sides("QUESTION-001")[0]) == 7
    assert f"<b>and {len(PAPERS) - 7} more</b> refers to this" in page_of(site, "QUESTION-001")


def test_only_current_evidence_is_green(site):
    assert "badge is-supports" in page_of(site, "THEORY-001")
    for name in ("THEORY-002", "NOTE-001", site.stale):
        assert ">supports<" in page_of(site, name)
        assert "is-supports" not in page_of(site, name)


def test_a_board_card_says_all_that_is_missing(site):
    (lacking,) = re.findall(r'<ul class="small lacking">(.*?)</ul>', page_of(site, "index"), re.DOTALL)
    assert f'<a class="id" href="{site.stale}.html">' in lacking
    assert "review" in lacking


def test_an_id_is_a_link_while_its_entry_is_there(record, tmp_path):
    other = Record.init(tmp_path / "other")
    entry = other.add_evidence("probe", {"a": 1})
    write(record, "NOTE-001", body=f"见{entry.id}。 `{entry.id}` [{entry.id}](https://example.org) {entry.id}0")

    def link_count():
        return record.render().home.with_stem("NOTE-001").read_text("utf-8").count(f'href="{entry.id}.html"')

    assert link_count() == 0
    (record.root / "record/evidence.d").mkdir(exist_ok=True)
    moved = entry.folder.rename(record.root / "record/evidence.d" / entry.id)
    assert link_count() == 2
    moved.rename(entry.folder)
    assert link_count() == 0


def test_an_imported_figure_keeps_its_name_and_the_log_its_spaces(record):
    write(record, "THEORY-001")
    Path("roc curve.png").write_bytes(tricky.PNG)
    Path("result.json").write_text(json.dumps({"a": 1}))
    id = holdsup("import", "result.json", "--kind", "probe", "--figure", "roc curve.png").split()[0]
    record.retract(id, "A bias was added")
    page = record.render().home.with_stem(id).read_text("utf-8")
    assert "<figcaption>roc curve.png" in page
    assert "retract by Tester A bias was added" in " ".join(re.sub("<[^>]*>", "", page).split())


def test_a_table_that_is_too_large_for_the_browser_is_cut(monkeypatch):
    monkeypatch.setattr(table_rows, "MAX_CELLS", 6)
    table = pd.DataFrame({"id": [2**60 + 1, 2**60, 5, 7], "year": [2019.0, None, 12345.0, 1.0]})
    assert table_rows.rows_data(table) == {
        "count": 3,
        "columns": [
            {"texts": [str(2**60 + 1), str(2**60), "5"], "ranks": [2, 1, 0]},
            {"texts": ["2019", "", "12345"], "ranks": [0, None, 1]},
        ],
    }
