"""The preview follows every change, and says so when it cannot."""

import threading
import time
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
import tricky
from support import attached, theory, write

from holdsup.records.site.serving import Preview


@pytest.fixture
def wait_for(record):
    """Serve a record, and return a function that waits until a page's text passes a test."""
    (record.root / "data/deep").mkdir(parents=True)
    (record.root / "data/deep/a.txt").write_text("a")
    theory(record, {"evidence": "probe", "expect": "a > 0"}, body="![A dot](dot.png)")
    (record.root / "record/theory.d/dot.png").write_bytes(tricky.PNG)
    attached(record, {"a": 1}, inputs=["data"])
    write(record, "LIT-001")

    def wait(name, passes):
        for _ in range(400):
            try:
                text = urlopen(preview.url + name).read().decode()
            except HTTPError as error:
                text = error.read().decode()
            if passes(text):
                return text
            time.sleep(0.05)
        raise AssertionError(text)

    with Preview(record, 0) as preview:
        (watcher := threading.Thread(target=preview.watch)).start()
        yield wait
    watcher.join()


def test_a_new_file_deep_in_an_input_and_a_changed_picture(record, wait_for):
    before = wait_for("THEORY-001.html", lambda text: "It is stale" not in text and "media/" in text)
    picture = before.partition("media/")[2].partition(".png")[0]
    (record.root / "record/theory.d/dot.png").write_bytes(tricky.PNG + b"\0")
    wait_for("THEORY-001.html", lambda text: picture not in text and "media/" in text)
    (record.root / "data/deep/b.txt").write_text("b")
    wait_for("THEORY-001.html", lambda text: "data/deep/b.txt is new" in text)


def test_a_page_that_is_gone_for_a_moment_reloads(record, wait_for):
    (record.root / "record/literature.d/LIT-001.md").unlink()
    assert "/.reload.js" in wait_for("LIT-001.html", lambda text: "Not found" in text)
    version = wait_for(".version", bool)
    write(record, "LIT-001", title="Back")
    wait_for("LIT-001.html", lambda text: "Back" in text)
    assert wait_for(".version", bool) != version


def test_a_broken_config_shows_on_the_page(record, wait_for):
    config = record.root / "holdsup.yaml"
    sound = config.read_text()
    config.write_text("title: [<b>")
    assert "holdsup.yaml" in wait_for("LIT-001.html", lambda text: 'data-error="error' in text)
    config.write_text(sound)
    wait_for("LIT-001.html", lambda text: 'data-error=""' in text)
