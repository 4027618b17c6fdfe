"""Previewing the site: a server on loopback that serves only the site, and reloads the open page after a save."""

import contextlib
import html
import mimetypes
import os
import tempfile
import threading
import time
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple, Protocol
from urllib.parse import unquote, urlsplit

from holdsup.digests import file_stamp
from holdsup.errors import HoldsupError
from holdsup.files import walk_files
from holdsup.progress import print_status
from holdsup.records.checks.state import RecordState
from holdsup.records.graph.scan import scan
from holdsup.records.site.building import Built
from holdsup.records.site.templates import list_overrides
from holdsup.records.text.config import CONFIG_FILES, RecordConfig
from holdsup.templates import TEMPLATES

POLL_SECONDS = 0.3
REST_PER_BUILD = 10  # with no sign of a save, the wait before the next build, in multiples of the time that one takes
NOT_FOUND_PAGE = b'<!doctype html><title>Not found</title><p>The site has no such page now. <a href="/">Home</a></p>'
LOOPBACK = "127.0.0.1"
# Python's own table of standard types: that of Windows often says that a script or a style sheet is plain text.
_, _STANDARD_TYPES = mimetypes.MimeTypes().types_map
CONTENT_TYPES = _STANDARD_TYPES | {".gz": "application/gzip", ".webp": "image/webp"}


class OpenRecord(Protocol):
    """What a preview needs of a `Record`."""

    root: Path
    cache: Path | None

    def state(self) -> RecordState:
        """Return the record as it is now."""

    def render(self, folder: Path) -> Built:
        """Write the site."""


class _SourceStamps(NamedTuple):
    """The stamps of the files that people usually save."""

    record_files: dict[str, int | None]  # items, entries and acts
    other_files: list[int | None]  # the config, tracked inputs and templates


class Preview:
    """A server for a record's site. It serves inside a `with` block, and `watch` keeps the site up to date."""

    # Set by each build.
    _config: RecordConfig
    _config_and_inputs: list[Path]
    _last_stamps: _SourceStamps

    def __init__(self, record: OpenRecord, port: int) -> None:
        self.record = record
        try:
            self.server = ThreadingHTTPServer((LOOPBACK, port), partial(_RequestHandler, self))
        except OSError as error:
            cause = f"cannot listen on port {port} ({error.strerror})"
            raise HoldsupError(cause, "Choose another with --port.") from None
        self.url = f"http://{LOOPBACK}:{self.server.server_port}/"
        self._temporary_folder = tempfile.TemporaryDirectory()
        self.folder = record.cache / "preview" if record.cache else Path(self._temporary_folder.name)
        self._stopping = threading.Event()
        self._build_lock = threading.Lock()  # nothing is served from a site that is half written
        self._version = ""  # an open page reloads when this changes
        self._files_by_url: dict[str, Path] = {}
        self._error = ""  # why the last build failed
        self._is_being_read = False  # a request has come since the last build
        self._next_build_time = 0.0

    def __enter__(self) -> "Preview":
        self._build()
        threading.Thread(target=self.server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self.server.shutdown()
        self.server.server_close()
        self._temporary_folder.cleanup()

    def watch(self) -> None:
        """Build the site again after each save, until interrupted. While a file is broken, the last good site stays."""
        with contextlib.suppress(KeyboardInterrupt):
            while not self._stopping.wait(POLL_SECONDS):
                try:
                    self._build_if_changed()
                except (HoldsupError, OSError) as error:
                    self._show_error(f"error: {error}")

    def _show_error(self, message: str) -> None:
        """Put a message on every page, or take it off if it is empty."""
        if message != self._error:
            self._error = message
            self._version = os.urandom(4).hex()
            if message:
                print_status(message)

    def with_reloading(self, page: bytes) -> bytes:
        """Add to a page the script that reloads it, and that shows why the site is out of date."""
        attributes = f'data-version="{self._version}" data-error="{html.escape(self._error)}"'
        return page + f'<script src="/.reload.js" {attributes}></script>'.encode("ascii", "xmlcharrefreplace")

    def read(self, url_path: str) -> bytes | None:
        """Return what is served at a URL's path, or None if it is no part of the site."""
        self._is_being_read = True
        with self._build_lock:
            if url_path == "/.version":
                return self._version.encode()
            if url_path == "/.reload.js":
                return (TEMPLATES / "site/reload.js").read_bytes()
            if url_path not in self._files_by_url or not self._files_by_url[url_path].is_file():
                return None
            data = self._files_by_url[url_path].read_bytes()
            return self.with_reloading(data) if url_path.endswith(".html") else data

    def _source_stamps(self) -> _SourceStamps:
        root = self.record.root
        other_files = [*self._config_and_inputs, *list_overrides(root)]
        return _SourceStamps(scan(root, self._config, entry_parts={}), [file_stamp(path) for path in other_files])

    def _build_if_changed(self) -> None:
        """Build at once after a save of the usual files. Only a build finds every other change, so do one now and then.

        Such a change is a new file in an input folder, a picture, a commit, or a rule of .gitignore.
        """
        stamps = self._source_stamps()
        was_saved = stamps != self._last_stamps
        started = time.monotonic()
        if not was_saved and not (self._is_being_read and started >= self._next_build_time):
            return
        self._last_stamps = stamps
        self._is_being_read = False
        try:
            self._build()
        finally:
            if not was_saved:
                seconds = time.monotonic() - started
                self._next_build_time = started + seconds * REST_PER_BUILD
        self._show_error("")

    def _build(self) -> None:
        state = self.record.state()
        tracked_inputs: set[str] = set()
        for entry in state.entries.values():
            tracked_inputs.update(stored["path"] for stored in state.staleness.inputs_of(entry.id) if stored["tracked"])
        self._config = state.config
        self._config_and_inputs = [state.root / name for name in (*CONFIG_FILES, *sorted(tracked_inputs))]
        self._last_stamps = self._source_stamps()  # before the build, so that a save during it is not missed
        with self._build_lock:
            built = self.record.render(self.folder)
            if built.written or built.removed or self._error or not self._version:
                files = [path for path in walk_files(self.folder) if not path.is_symlink()]
                self._files_by_url = {f"/{path.relative_to(self.folder).as_posix()}": path for path in files}
                self._version = os.urandom(4).hex()


class _RequestHandler(BaseHTTPRequestHandler):
    def __init__(self, preview: Preview, *arguments: Any) -> None:
        self.preview = preview  # first, since the base class answers the request as it is made
        super().__init__(*arguments)

    def do_GET(self) -> None:
        # A web page can point a name of its own at 127.0.0.1, and would then be allowed to read us.
        host, _, _ = self.headers.get("Host", "").partition(":")
        if host not in (LOOPBACK, "localhost"):
            self.send_error(HTTPStatus.FORBIDDEN)
            return
        url_path = unquote(urlsplit(self.path).path)
        if url_path == "/":
            url_path = "/index.html"
        data = self.preview.read(url_path)
        if data is None:  # its note may be gone for only a moment, as during a checkout
            self._send(HTTPStatus.NOT_FOUND, ".html", self.preview.with_reloading(NOT_FOUND_PAGE))
        else:
            _, ending = os.path.splitext(url_path)
            self._send(HTTPStatus.OK, ending, data)

    def _send(self, status: HTTPStatus, ending: str, data: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", CONTENT_TYPES.get(ending, "text/plain"))
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: Any) -> None:
        """Keep requests out of the terminal."""
