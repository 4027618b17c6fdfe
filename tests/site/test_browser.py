"""In real Chromium. `.ci/run` installs it and axe-core; elsewhere these tests are skipped without them."""

import functools
import http.client
import http.server
import os
import threading
from pathlib import Path
from typing import NamedTuple

import pytest
import tricky
from playwright.sync_api import expect
from support import REPOSITORY, write

from holdsup.records.site.serving import Preview

AXE = Path(os.environ.get("AXE_CORE", REPOSITORY / ".venv/node_modules/axe-core/axe.min.js"))
PAGES = [
    "index",
    "NOTE-001",
    "NOTE-002",
    "NOTE-009",
    "THEORY-001",
    "THEORY-002",
    "THEORY-003",
    "THEORY-004",
    "LIT-009",
    "LIT-010",
    "list.theory",
    "claims",
    "evidence",
    "backlinks.lit-001",
]
# Pages that scripts fill, each with what it has once they have.
SCRIPTED_PAGES = {
    "search.html?q=onerror": ".hits mark",
    "graph.html?item=NOTE-009": ".node",
    "list.theory.html?scheme=&q=o": ".count a",
    "claims.html?q=onerror": ".count a",
    "evidence.html?q=onerror": ".count a",
}


class RenderedSite(NamedTuple):
    folder: Path
    entry_id: str


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    record, entry = tricky.make(tmp_path_factory.mktemp("tricky") / "record")
    return RenderedSite(record.render().home.parent, entry.id)


@pytest.fixture(scope="module", params=["disk", "sub-path"])
def base(request, site):
    if request.param == "disk":
        yield site.folder.as_uri()
        return
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=site.folder.parent.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/record/site"
        server.shutdown()


@pytest.fixture
def page(browser, base):
    """With the pages' own content policy off, so that it cannot hide a fault of the escaping."""
    page, faults = browser.new_page(bypass_csp=True), []
    page.route(lambda url: not url.startswith(base), lambda route: (faults.append(route.request.url), route.abort()))
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    yield page
    page.close()
    assert not faults


def test_no_page_runs_a_notes_script_or_scrolls_sideways(page, base, site):
    page.set_viewport_size({"width": 360, "height": 700})
    for name in [*PAGES, site.entry_id]:
        page.goto(f"{base}/{name}.html")
        assert page.evaluate("[window.ran, document.documentElement.scrollWidth]") == [None, 360], name
    for url, sign in SCRIPTED_PAGES.items():
        page.goto(f"{base}/{url}")
        page.wait_for_selector(sign)
        assert page.evaluate("[window.ran, document.documentElement.scrollWidth]") == [None, 360], url


def test_search_from_the_keyboard(page, base):
    page.goto(f"{base}/index.html")
    page.keyboard.press("/")
    results = page.locator(".search li .code")
    for query, first in (
        ("zebr", "LIT-009"),
        ("theory 2", "THEORY-002"),
        ("CONSTELLATIONS", "QUESTION-001"),
        ("onerror", "NOTE-009"),
        ("jacobian affine", "NOTE-002"),
    ):
        page.fill(".search input", query)
        expect(results.first).to_have_text(first)
    assert page.evaluate("window.ran") is None
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    page.wait_for_url(f"{base}/NOTE-002.html#C1")


def test_graph_previews_filters_and_theme(page, base):
    page.goto(f"{base}/NOTE-001.html")
    page.hover(".prose a[href='THEORY-003.html']")
    expect(page.locator(".preview")).to_contain_text("LRE scores reveal")
    page.click(".graph a[href='LIT-001.html'] text")
    expect(page.locator("h1")).to_contain_text("On Linear Representations")
    page.click("nav >> text=Claims")
    page.click(".choices >> text=moderate")
    expect(page.locator("tbody tr:visible")).to_have_count(2)
    page.fill(".filter", "RARE")
    expect(page.locator("tbody tr:visible")).to_have_count(1)
    light = page.evaluate(colour := "getComputedStyle(document.body).backgroundColor")
    page.click(".theme")
    assert page.evaluate(colour) != light


def test_it_works_under_its_own_policy_and_reads_without_scripts(browser, base):
    page, faults = browser.new_page(), []
    page.on("console", lambda message: faults.append(message.text))
    page.goto(f"{base}/THEORY-001.html")
    assert page.evaluate("holdsup.search('zebra')")[0][0] == "LIT-009"
    assert not faults
    page = browser.new_page(java_script_enabled=False)
    page.goto(f"{base}/THEORY-001.html")
    expect(page.locator(".verdict h2 .badge")).to_have_text("met")
    assert page.locator(".graph a").count() > 3
    assert not page.locator("button").count()


@pytest.mark.skipif(not AXE.exists() and not os.environ.get("CI"), reason="needs axe-core")
@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 380)])
def test_no_serious_accessibility_finding(browser, site, scheme, width):
    page, found = browser.new_page(color_scheme=scheme, viewport={"width": width, "height": 900}), []
    for name, sign in ({f"{name}.html": "h1" for name in [*PAGES, site.entry_id]} | SCRIPTED_PAGES).items():
        page.goto(f"{site.folder.as_uri()}/{name}")
        page.wait_for_selector(sign)
        if name == "evidence.html":
            page.keyboard.press("/")
            page.keyboard.type("linear")
            page.wait_for_selector(".search li")
        page.evaluate(AXE.read_text("utf-8"))
        serious = [
            v
            for v in page.evaluate("axe.run({preload: false})")["violations"]
            if v["impact"] in ("serious", "critical")
        ]
        found += [(name, v["id"], v["nodes"][0]["html"][:150]) for v in serious]
    assert not found


def test_serve_reloads_after_a_save_and_serves_only_the_site(browser, record):
    write(record, "LIT-001", title="Before")
    with Preview(record, 0) as preview:
        (watcher := threading.Thread(target=preview.watch)).start()

        def status(path, **headers):
            connection = http.client.HTTPConnection(*preview.server.server_address)
            connection.request("GET", path, headers=headers)
            return connection.getresponse().status

        assert preview.server.server_address[0] == "127.0.0.1"
        assert status("/") == 200
        assert status("/", Host="example.org") == 403
        assert {
            status(path) for path in ("/../record.db", "/%2e%2e/../holdsup.yaml", "/.holdsup-site", "/search/")
        } == {404}
        page = browser.new_page()
        page.goto(preview.url + "LIT-001.html")
        write(record, "LIT-001", title="After")
        expect(page.locator("h1")).to_have_text("After", timeout=20_000)
        page.close()
    watcher.join()
