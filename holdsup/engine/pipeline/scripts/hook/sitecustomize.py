"""Reports what a Python process opens, through an audit hook. Python runs this file as it starts.

It runs in the user's interpreter, which may be as old as 3.8 and need not have holdsup. It imports only what Python
has loaded already, so that it changes no import of the script's. Each event is appended to one file as its type and
a text, both ended by a NUL. audit.py reads them.
"""

import os
import sys

EVENTS_FILE = os.environ.get("HOLDSUP_EVENTS", "")
# Under strace, only what strace cannot tell is reported: which listings are the script's, and which an import's.
LISTINGS_ONLY = os.environ.get("HOLDSUP_LISTINGS_ONLY") == "1"
IMPORT_MACHINERY = ("importlib", "_frozen_importlib", "pkgutil", "pkg_resources", "zipimport")
PATH_LIBRARIES = ("pathlib", "glob")  # these list a folder on behalf of their caller
_reported = set()  # type: set[tuple[str, str]]


def _report(event: str, text: str) -> None:
    if (event, text) in _reported:
        return
    _reported.add((event, text))
    descriptor = os.open(EVENTS_FILE, os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0))
    try:
        os.write(descriptor, os.fsencode(f"{event}\0{text}\0"))
    finally:
        os.close(descriptor)


def _absolute(path: "str | bytes") -> str:
    path = os.fsdecode(path)
    return path if os.path.isabs(path) else os.path.join(os.getcwd(), path)


def _on_open(file: "str | int", mode: "str | None", flags: int) -> None:
    if isinstance(file, int) or file == EVENTS_FILE:
        return
    path = _absolute(file)
    if path.endswith(".pyc") and "site-packages" not in path:
        _remove_if_outdated(path)
    if LISTINGS_ONLY:
        return
    if mode is None:  # os.open
        writes = bool(flags & (os.O_WRONLY | os.O_RDWR))
        replaces = bool(flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL))
    else:
        writes = "r" not in mode or "+" in mode
        replaces = "w" in mode or "x" in mode or ("a" in mode and "+" not in mode)
    if writes:
        _report("write" if replaces or not os.path.exists(path) else "update", path)
    elif os.path.exists(path):
        _report("read", path)
    elif mode is not None:  # os.open may take a path from a folder that the event does not name
        _report("missing", path)


def _remove_if_outdated(compiled: str) -> None:
    """Remove a compiled module that is older than its source.

    Python compares only whole seconds and sizes, so after a quick edit it would run the old code.
    """
    cache, name = os.path.split(compiled)
    source = os.path.join(os.path.dirname(cache), name.partition(".")[0] + ".py")
    is_users_own = not compiled.startswith(sys.base_prefix + os.sep + "lib")
    if is_users_own and os.path.basename(cache) == "__pycache__":
        status = os.stat(source)
        if max(status.st_ctime_ns, status.st_mtime_ns) >= os.stat(compiled).st_mtime_ns:
            os.unlink(compiled)


def _on_list(folder: "str | int | None") -> None:
    if isinstance(folder, int):
        folder = os.readlink(f"/proc/self/fd/{folder}")
    frame = sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(PATH_LIBRARIES):
        frame = frame.f_back
    is_import = frame.f_globals.get("__name__", "").startswith(IMPORT_MACHINERY)
    _report("import-list" if is_import else "list", _absolute(folder or "."))


def _on_import(name: str, file: "str | None", *_: object) -> None:
    if file:  # only a compiled extension comes with its file
        _report("extension", _absolute(file))


def _on_library(file: "str | None") -> None:
    if file and os.path.isfile(file):
        _report("extension", _absolute(file))


def _on_connect(database: str) -> None:
    name = os.fsdecode(database)
    if name.startswith("file:"):
        name = name[len("file:") :].partition("?")[0]
    if name not in ("", ":memory:"):
        _on_open(name, "r+", 0)


def _on_rename(source: str, destination: str, *_: object) -> None:
    _report("write", _absolute(destination))


def _on_subprocess(program: str, arguments: "list[str]", folder: "str | None", environment: "dict | None") -> None:
    words = [os.fsdecode(word) for word in ([arguments] if isinstance(arguments, (str, bytes)) else arguments)]
    inherits_hook = environment is None or environment.get("PYTHONPATH") == os.environ.get("PYTHONPATH")
    is_python = os.path.basename(words[0]).startswith("python")
    skips_hook = any(word[:1] == "-" and word[1:].isalpha() and set(word) & set("IES") for word in words[1:3])
    if not (is_python and inherits_hook and not skips_hook):
        _report("program", words[0])
        for word in " ".join(words).split():  # it may be given files to read
            _report("argument", os.path.join(_absolute(folder or "."), word.strip("'\"")))


def _on_exec(program: str, arguments: "list[str]", environment: "dict | None") -> None:
    _on_subprocess(program, arguments, None, environment)


def _on_spawn(mode: int, program: str, arguments: "list[str]", environment: "dict | None") -> None:
    _on_subprocess(program, arguments, None, environment)


def _on_system(command: str) -> None:
    _on_subprocess("sh", ["sh", command], None, None)


HANDLERS = {"open": _on_open, "os.listdir": _on_list, "os.scandir": _on_list}  # type: dict
if not LISTINGS_ONLY:
    HANDLERS.update(
        {
            "import": _on_import,
            "ctypes.dlopen": _on_library,
            "sqlite3.connect": _on_connect,
            "os.rename": _on_rename,
            "os.link": _on_rename,
            "subprocess.Popen": _on_subprocess,
            "os.exec": _on_exec,
            "os.posix_spawn": _on_exec,
            "os.spawn": _on_spawn,
            "os.system": _on_system,
        }
    )


def _hook(event: str, arguments: tuple) -> None:
    if event in HANDLERS:
        try:  # noqa: SIM105  # contextlib is not loaded yet
            HANDLERS[event](*arguments)
        except (OSError, TypeError, ValueError, IndexError):  # the call itself will fail, or needs no report
            pass


def _run_users_sitecustomize() -> None:
    """Step out of the way, and run the sitecustomize that this one hides, if there is one."""
    here = os.path.dirname(__file__)
    sys.path[:] = [folder for folder in sys.path if folder != here]
    this_module = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this_module)


if __name__ == "sitecustomize":
    if EVENTS_FILE and hasattr(sys, "addaudithook") and os.path.exists(EVENTS_FILE):
        _report("interpreter", sys.executable)
        _report("version", sys.version.split()[0])
        _report("prefix", sys.prefix)
        _report("prefix", sys.base_prefix)
        for searched in list(sys.path_importer_cache):  # Python listed these as it started
            _report("import-list", _absolute(searched))
        sys.addaudithook(_hook)
    _run_users_sitecustomize()
