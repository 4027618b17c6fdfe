"""Rendering, beside `luria site`, which only stages Markdown for Quartz."""

import filecmp
import shutil

from benchmarks.timing import HOLDSUP, command, edit, new_record, row


def run(args, folder):
    root = new_record(folder / "record", args.items)
    command([args.luria, "index"], root)
    peer = command([args.luria, "site"], root).seconds
    row(f"luria site, {args.items:,} items", peer)
    cost = command([*HOLDSUP, "render"], root)
    row("render from nothing, the graph included", cost.seconds, peer, f"{cost.megabytes:.0f} MB")
    row("render after one edit", command([*HOLDSUP, "render"], root, lambda: edit(root), 5).seconds, peer)
    shutil.rmtree(root / ".holdsup")
    command([*HOLDSUP, "render", "-o", folder / "clean"], root)
    names = {
        path.relative_to(site)
        for site in (root / "site", folder / "clean")
        for path in site.rglob("*")
        if path.is_file()
    }
    assert filecmp.cmpfiles(root / "site", folder / "clean", names, shallow=False)[1:] == ([], [])
    print(f"all {len(names):,} files equal those of a clean build")

    root = new_record(folder / "large", 11_000)
    cost, site = command([*HOLDSUP, "render"], root), root / "site"
    loads = max(page.stat().st_size for page in site.glob("NOTE-*.html")) + sum(
        (site / n).stat().st_size for n in ("style.css", "site.js")
    )
    row(
        "render from nothing, 11,000 items",
        cost.seconds,
        note=f"{cost.megabytes:.0f} MB; the heaviest note loads {loads / 1000:.0f} kB",
    )
    if chromium := shutil.which("chromium"):
        from playwright.sync_api import sync_playwright

        with sync_playwright() as playwright:
            page = playwright.chromium.launch(
                executable_path=chromium, args=["--disable-background-networking"]
            ).new_page()
            page.goto((site / "NOTE-007.html").as_uri())
            script = "async q => { const t = performance.now(); await holdsup.search(q); return performance.now() - t }"
            first, *rest = (page.evaluate(script, "sparse probe rank"[:n]) / 1000 for n in range(1, 18))
            row("search in Chromium, first key", first, note=f"the slowest of the next 16 keys takes {max(rest):.3f} s")
