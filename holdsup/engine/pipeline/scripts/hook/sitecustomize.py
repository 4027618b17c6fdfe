"""Helps to trace a Python process. Python runs this file as it starts.

Python lists folders to find modules, and those are no inputs. So under either tracer, this marks such listings. Where
there is no strace, it also reports what the process opens, through an audit hook: each event is appended to one file
as its type and a text, both ended by a NUL, and audit.py reads them.

It runs in the user's interpreter, which may be as old as 3.8 and need not have holdsup. It imports only what Python
has loaded already, so that it changes no import of the script's.
"""

import _frozen_importlib_external
import _thread
import os
import sys

EVENTS_FILE = os.environ.get("HOLDSUP_EVENTS", "")
UNDER_STRACE = os.environ.get("HOLDSUP_UNDER_STRACE") == "1"
MARKER = "/.holdsup-marker/"  # strace.py looks for attempts to open the names under this, which do not exist
PACKAGE_FINDERS = ("importlib.metadata", "importlib_metadata", "pkg_resources")
_reported = set()  # type: set[tuple[str, str]]
_threads_searching = set()  # type: set[int]


def _report(event: str, text: str) -> None:
    if (event, text) in _reported:
        return
    _reported.add((event, text))
    descriptor = os.open(EVENTS_FILE, os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0))
    try:
        os.write(descriptor, os.fsencode(f"{event}\0{text}\0"))
    finally:
        os.close(descriptor)


# Telling a search for modules from a listing of the script's own


def _mark(name: str) -> None:
    if UNDER_STRACE:
        try:  # noqa: SIM105  # contextlib is not loaded yet
            os.open(MARKER + name, os.O_RDONLY)
        except OSError:
            pass


class _Search:
    """Within this context, a listing is part of a search for modules."""

    def __enter__(self) -> None:
        _threads_searching.add(_thread.get_ident())
        _mark("search-begins")

    def __exit__(self, *_: object) -> None:
        _mark("search-ends")
        _threads_searching.discard(_thread.get_ident())


class _ListDir:
    """Stands in for os.listdir. It is no function, since some libraries keep that as an attribute of a class."""

    def __init__(self) -> None:
        self.__name__ = "listdir"
        self.__module__ = "os"
        self.__wrapped__ = os.listdir

    def __call__(self, path: "str | None" = None) -> "list[str]":
        if not sys._getframe(1).f_globals.get("__name__", "").startswith(PACKAGE_FINDERS):
            return self.__wrapped__(path)
        with _Search():
            return self.__wrapped__(path)

    def __reduce__(self) -> str:
        return "listdir"  # so that it can be sent to another process, as the function can


class _LastFinder:
    """Is asked only for a module that was not found. It shows the tracer where the user's own could have been."""

    @staticmethod
    def find_spec(name: str, package_folders: "list[str] | None" = None, target: object = None) -> None:
        frame = sys._getframe(1)
        while frame.f_back and "importlib" in frame.f_code.co_filename:
            frame = frame.f_back
        if _is_installed(frame.f_code.co_filename) or frame.f_code.co_filename.startswith("<frozen"):
            return
        for folder in package_folders or sys.path:
            if os.path.isdir(folder or ".") and not _is_installed(folder):
                try:  # noqa: SIM105
                    open(os.path.join(folder, name.rpartition(".")[2] + ".py")).close()
                except OSError:
                    pass


def _is_installed(path: str) -> bool:
    return "-packages" in path or path.startswith((os.path.dirname(os.__file__), os.path.dirname(__file__)))


def _mark_searches() -> None:
    finder_class = _frozen_importlib_external.FileFinder
    list_folder = finder_class._fill_cache  # type: ignore[attr-defined]

    def list_folder_as_search(finder: "_frozen_importlib_external.FileFinder") -> None:
        if _is_installed(finder.path):  # no such folder is an input, and marking them all would take time
            list_folder(finder)
            return
        with _Search():
            _remove_outdated_modules(finder.path)
            list_folder(finder)

    finder_class._fill_cache = list_folder_as_search  # type: ignore[attr-defined]
    for finder in sys.path_importer_cache.values():  # so that the folders on PYTHONPATH are searched anew, by the above
        if isinstance(finder, finder_class) and not _is_installed(finder.path):
            finder.invalidate_caches()
    sys.meta_path.append(_LastFinder())  # type: ignore[arg-type]
    stand_in = _ListDir()
    if os.listdir in os.supports_fd:
        os.supports_fd.add(stand_in)
    os.listdir = stand_in  # type: ignore[assignment]
    _mark("python-started")  # all that it has listed so far was a search


def _remove_outdated_modules(folder: str) -> None:
    """Remove a folder's compiled modules that are older than their sources.

    Python compares only whole seconds and sizes, so after a quick edit it would run the old code.
    """
    cache = os.path.join(folder, "__pycache__")
    for name in os.listdir(cache) if os.path.isdir(cache) else []:
        compiled = os.path.join(cache, name)
        try:
            source = os.stat(os.path.join(folder, name.partition(".")[0] + ".py"))
            if name.endswith(".pyc") and max(source.st_ctime_ns, source.st_mtime_ns) >= os.stat(compiled).st_mtime_ns:
                os.unlink(compiled)
        except OSError:  # it has no source, or another process has removed it
            continue


# The audit hook


def _absolute(path: "str | bytes") -> str:
    path = os.fsdecode(path)
    return path if os.path.isabs(path) else os.path.join(os.getcwd(), path)


def _on_open(file: "str | int", mode: "str | None", flags: int) -> None:
    if isinstance(file, int) or file == EVENTS_FILE:
        return
    path = _absolute(file)
    if mode is None:  # os.open
        writes = bool(flags & (os.O_WRONLY | os.O_RDWR))
        replaces = bool(flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL))
    else:
        writes = "r" not in mode or "+" in mode
        replaces = "w" in mode or "x" in mode
    if flags & os.O_APPEND and flags & os.O_WRONLY and not flags & os.O_TRUNC:
        _report("append", path)
    elif writes:
        _report("write" if replaces or not os.path.exists(path) else "update", path)
    elif os.path.exists(path):
        _report("read", path)
    elif mode is not None:  # os.open may take a path from a folder that the event does not name
        _report("missing", path)


def _on_list(folder: "str | int | None") -> None:
    if _thread.get_ident() in _threads_searching:
        return
    if isinstance(folder, int):
        folder = os.readlink(f"/proc/self/fd/{folder}")
    path = _absolute(folder or ".")
    _report("list" if os.path.exists(path) else "missing", path)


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


HANDLERS = {
    "open": _on_open,
    "os.listdir": _on_list,
    "os.scandir": _on_list,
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
}  # type: dict


def _hook(event: str, arguments: tuple) -> None:
    if event in HANDLERS:
        try:  # noqa: SIM105  # contextlib is not loaded yet
            HANDLERS[event](*arguments)
        except (OSError, TypeError, ValueError, IndexError):  # the call itself will fail, or needs no report
            pass


# Starting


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
        _mark_searches()
        if not UNDER_STRACE:  # any audit hook slows calls such as id(), which some scripts make by the million
            sys.addaudithook(_hook)
    _run_users_sitecustomize()
