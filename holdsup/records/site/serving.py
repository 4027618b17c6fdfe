"""A preview on loopback that serves only the site, and reloads the open page after a save."""

import mimetypes
import os
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from holdsup.digests import file_stamp
from holdsup.errors import HoldsupError
from holdsup.files import walk_files
from holdsup.progress import print_status
from holdsup.records.graph.scan import scan
from holdsup.records.site.building import OVERRIDES
from holdsup.records.text.config import CONFIG_FILES
from holdsup.templates import TEMPLATES

if TYPE_CHECKING:
    from holdsup.records import Record

POLL_SECONDS = 0.3
# Python's own table: that of Windows often says that a script or a style sheet is plain text.
TYPES = mimetypes.MimeTypes().types_map[True] | {".gz": "application/gzip", ".webp": "image/webp"}


class Preview:
    def __init__(self, record: "Record", port: int) -> None:
        self.record, self.stopping, self.lock = record, threading.Event(), threading.Lock()
        try:
            self.server = ThreadingHTTPServer(("127.0.0.1", port), type("Handler", (_Handler,), {"preview": self}))
        except OSError as error:
            raise HoldsupError(
                f"cannot listen on port {port} ({error.strerror})", "Choose another with --port."
            ) from None
        self.url = f"http://127.0.0.1:{self.server.server_port}/"
        self._temporary = tempfile.TemporaryDirectory()
        self.folder = record.cache / "preview" if record.cache else Path(self._temporary.name)
        self.version, self.files = "", dict[str, Path]()
        self._watched: list[Path] = []

    def __enter__(self) -> "Preview":
        self._build()
        threading.Thread(target=self.server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stopping.set()
        self.server.shutdown()
        self.server.server_close()
        self._temporary.cleanup()

    def _look(self) -> Any:
        root = self.record.root
        templates = list(walk_files(root / OVERRIDES)) if (root / OVERRIDES).is_dir() else []
        return scan(root, self._config, {}), [file_stamp(path) for path in (*self._watched, *templates)]

    def _build(self) -> None:
        state = self.record.state()
        inputs = {each["path"] for entry in state.entries.values() for each in entry.inputs if each["tracked"]}
        self._config = state.config
        self._watched = [state.root / name for name in (*CONFIG_FILES, *sorted(inputs))]
        self._seen = self._look()  # before the build, so that a save during it is not missed
        with self.lock:
            built = self.record.render(self.folder)
            self.files = {
                f"/{p.relative_to(self.folder).as_posix()}": p for p in walk_files(self.folder) if not p.is_symlink()
            }
            if built.written or built.removed or not self.version:
                self.version = os.urandom(4).hex()

    def watch(self) -> None:
        """Until interrupted. While a file is broken, the last good site stays up."""
        try:
            while not self.stopping.wait(POLL_SECONDS):
                try:
                    if (now := self._look()) != self._seen:
                        self._seen = now
                        self._build()
                except (HoldsupError, OSError) as error:
                    print_status(f"error: {error}")
        except KeyboardInterrupt:
            pass


class _Handler(BaseHTTPRequestHandler):
    preview: Preview

    def do_GET(self) -> None:
        preview, path = self.preview, unquote(urlsplit(self.path).path)
        # A web page can point a name of its own at 127.0.0.1, and would then be allowed to read us.
        if self.headers.get("Host", "").partition(":")[0] not in ("127.0.0.1", "localhost"):
            return self.send_error(403)
        path = "/index.html" if path == "/" else path
        with preview.lock:
            if path == "/.version":
                data = preview.version.encode()
            elif path == "/.reload.js":
                data = (TEMPLATES / "site/reload.js").read_bytes()
            elif path in preview.files:
                data = preview.files[path].read_bytes()
            else:
                return self.send_error(404)
            if path.endswith(".html"):
                data += f'<script src="/.reload.js" data-version="{preview.version}"></script>'.encode()
        self.send_response(200)
        self.send_header("Content-Type", TYPES.get(os.path.splitext(path)[1], "text/plain"))
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: Any) -> None:
        pass
