"""Rendering: gather every page's context, make those that changed, and tidy the folder."""

import hashlib
import json
import marshal
import os
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from holdsup import __version__
from holdsup.errors import HoldsupError, suggest_choice
from holdsup.files import walk_files
from holdsup.garbage import collector_paused
from holdsup.parallel import Forks, parallel_map
from holdsup.progress import progress
from holdsup.records.site.gathering import Gatherer
from holdsup.records.site.jobs import Job
from holdsup.records.site.output import Made, Output
from holdsup.records.state import State
from holdsup.records.text.config import EVIDENCE
from holdsup.templates import TEMPLATES

if TYPE_CHECKING:
    from holdsup.records.site.pages import Maker

Data = dict[str, Any]
Signed = list[tuple[Job, str]]  # each job with the hash of all that its files depend on
OVERRIDES = "holdsup-templates"
FORMATS = {"html": (".html", "site"), "markdown": (".md", "site-markdown")}  # the ending, and the default folder
STATIC = ("style.css", "site.js")
CHUNK = 60


class Built(NamedTuple):
    home: Path
    files: int
    written: int
    removed: int
    problems: list[dict[str, Any]]  # items that could not be read, and the like


def templates_of(root: Path) -> tuple[dict[str, Path], bool]:
    """By name, and whether the record overrides any. Ours can always be had as `holdsup/NAME`, to extend."""
    ours = {path.name: path for path in walk_files(TEMPLATES / "site")}
    folder = root / OVERRIDES
    theirs = {path.relative_to(folder).as_posix(): path for path in walk_files(folder)} if folder.is_dir() else {}
    for path in theirs.values():
        if not path.resolve().is_relative_to(folder):
            raise HoldsupError("this is a link to a file elsewhere", "Put the template itself here.", path)
    return ours | {f"holdsup/{name}": path for name, path in ours.items()} | theirs, bool(theirs)


def _folder(state: State, given: Path | None, default: str) -> Path:
    root, folder = state.root, (given or state.root / default).resolve()
    inside = Path(os.path.abspath(given or root / default)).is_relative_to(root)
    if inside and not folder.is_relative_to(root):
        raise HoldsupError(
            "this is a link to a folder outside the record", "Name that folder itself with -o.", given or default
        )
    sources = [
        root / name for name in (EVIDENCE, OVERRIDES, *(scheme.folder for scheme in state.config.schemes.values()))
    ]
    if any(source.is_relative_to(folder) or (folder.is_relative_to(source) and source != root) for source in sources):
        raise HoldsupError("the record's own files are here", "Choose another folder with -o.", folder)
    return folder


def build(state: State, folder: Path | None, format: str) -> Built:
    if format not in FORMATS:
        raise HoldsupError(f"'{format}' is not a format", suggest_choice(format, FORMATS))
    ending, default = FORMATS[format]
    output = Output(_folder(state, folder, default), state.root, state.graph.cache)
    templates, overridden = templates_of(state.root)
    with collector_paused():
        site, pending, problems = _plan(state, output, templates, format)
    if pending:
        from holdsup.records.site.pages import Maker

        _make(state, Maker(state.root, site, templates, overridden, ending), pending, output)
    files, removed = output.finish()
    return Built(output.folder / f"index{ending}", files, output.written, removed, problems)


def _plan(state: State, output: Output, templates: dict[str, Path], format: str) -> tuple[Data, Signed, list[Data]]:
    """What every page knows, the jobs whose files are not as they should be, and the record's problems."""
    gatherer = Gatherer(state, searchable=format == "html")
    static = [Job(name, "static", {}) for name in STATIC if format == "html"]
    common = hashlib.sha256(json.dumps([__version__, format, gatherer.site, [*templates]]).encode())
    for source in [*templates.values(), *sorted(Path(__file__).parent.glob("*.py"))]:
        common.update(source.read_bytes())
    pending = []
    for job in chain(gatherer.jobs(), static):  # a context that is not needed is dropped at once
        digest = common.copy()
        digest.update(marshal.dumps(job.context, 2))  # version 2 has no references, so equal data gives equal bytes
        if not output.is_current(job.name, signature := digest.hexdigest()[:20]):
            pending.append((job, signature))
    return gatherer.site, pending, gatherer.board.problems


def _make(state: State, maker: "Maker", pending: Signed, output: Output) -> None:
    searches = [each for each in pending if each[0].kind == "search"]
    pages = [each for each in pending if each[0].kind != "search"]
    chunks = [[each] for each in searches] + [pages[i : i + CHUNK] for i in range(0, len(pages), CHUNK)]
    texts = {job.name: _texts(state, job) for job, _ in searches}  # here, since workers must not use our connection

    def make(number: int) -> list[tuple[str, str, Made]]:
        return [(job.name, signature, maker.make(job, texts.get(job.name, []))) for job, signature in chunks[number]]

    many = len(pending) > 3 * CHUNK
    with (
        parallel_map(make, range(len(chunks)), Forks.if_safe() if many else None, True) as results,
        progress("render", len(pending), worth_showing=many) as advance,
    ):
        for _, done in results:
            output.write(done)
            advance(len(done))


def _texts(state: State, job: Job) -> list[Any]:
    return state.graph.rows(
        """SELECT i.code, i.title, i.status, i.summary, search.summary, search.body FROM json_each(?) wanted
           JOIN items i ON i.path = wanted.value JOIN files f ON f.path = i.path
           JOIN search ON search.rowid = f.search_row
           ORDER BY wanted.key""",
        json.dumps([path for _, path, _ in job.context["items"]]),
    )
