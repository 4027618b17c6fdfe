"""Time rendering, beside `luria site`, which only stages Markdown for Quartz."""

import filecmp
import shutil

from benchmarks.timing import HOLDSUP, command, edit, new_record, row

EDIT_REPEATS = 5
QUERY = "sparse probe rank"
TIMED_SEARCH = "async q => { const t = performance.now(); await holdsup.search(q); return performance.now() - t }"


def run(args, folder):
    """Time a record of the size asked for."""
    root = new_record(folder / "record", args.items)
    time_beside_luria(args, root)
    check_against_clean_build(root, folder / "clean")
    weigh_heaviest_note(root / "site")
    if chromium := shutil.which("chromium"):
        time_search(chromium, root / "site")


def time_beside_luria(args, root):
    """Time a render from nothing, and one after an edit."""
    command([args.luria, "index"], root)
    luria_seconds = command([args.luria, "site"], root).seconds
    row(f"luria site, {args.items:,} items", luria_seconds)
    cost = command([*HOLDSUP, "render"], root)
    row("render from nothing, the graph included", cost.seconds, luria_seconds, f"{cost.megabytes:.0f} MB")
    cost = command([*HOLDSUP, "render"], root, lambda: edit(root), EDIT_REPEATS)
    row("render after one edit", cost.seconds, luria_seconds)


def check_against_clean_build(root, clean_site):
    """Check that the site, as the edits left it, is what a build from nothing gives."""
    shutil.rmtree(root / ".holdsup")
    command([*HOLDSUP, "render", "-o", clean_site], root)
    names = set()
    for site in (root / "site", clean_site):
        names.update(path.relative_to(site) for path in site.rglob("*") if path.is_file())
    _, different, missing = filecmp.cmpfiles(root / "site", clean_site, names, shallow=False)
    assert not different
    assert not missing
    print(f"all {len(names):,} files equal those of a clean build")


def weigh_heaviest_note(site):
    page_bytes = max(page.stat().st_size for page in site.glob("NOTE-*.html"))
    shared_bytes = sum(path.stat().st_size for path in [*site.glob("*.css"), *site.glob("*.js")])
    print(f"the heaviest note loads at most {(page_bytes + shared_bytes) / 1000:.0f} kB")


def time_search(chromium, site):
    """Time the search after each key of a query."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        page = browser.new_page()
        page.goto((site / "NOTE-007.html").as_uri())
        first, *rest = (page.evaluate(TIMED_SEARCH, QUERY[:typed]) / 1000 for typed in range(1, len(QUERY) + 1))
    note = f"the slowest of the next {len(rest)} keys takes {max(rest):.3f} s"
    row("search in Chromium, first key", first, note=note)
