"""Keeping the folders of the author's machine, and e-mail addresses, out of published evidence.

Much data looks like a path, as the relation /film/film/country does. So a path counts only if something marks it as
one of this machine, and texts that differ before their folders are hidden still differ afterwards.
"""

import dataclasses
import functools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from holdsup.records.evidence.entry import Entry

Value = TypeVar("Value")

HIDDEN_FOLDERS = "…"  # stands where the folders were
HIDDEN_ADDRESS = "e-mail"  # in square brackets
MAX_NAMES_SHOWN = 8  # of one path

# The name of a user follows these. A cluster may have them below its disks.
_HOME_FOLDERS = r"home\d*|homes|Users|(?<=:[/\\])users|scratch\d*"
_DISKS = r"mnt|(?:nfs|gpfs|lustre|fsx)\w*|afs|Volumes"
_WORKING_FOLDERS = rf"{_DISKS}|root|tmp|workspaces?|var/folders|private/var"
_SYSTEM_FOLDERS = r"(?:data|disk|storage|projects?|work|share|cluster|raid|vol)\d*|shared|media|net|opt|srv|u|usr|var"
_ABOVE_HOME = rf"{_DISKS}|{_SYSTEM_FOLDERS}|global|export|n|cygdrive|wsl\S{{1,10}}?"
# Every text that `published_cells` changes holds this. It is simple enough for Arrow, which is far quicker.
PRIVATE_HINT = rf"@|~|[/\\](?:home|[Uu]sers|scratch|{_WORKING_FOLDERS})"
_FILE_ENDINGS = (
    "bin|ckpt|csv|gif|gguf|gz|html|jpeg|jpg|js|json|jsonl|log|npy|npz|parquet|pdf|pkl|png|pth|py|safetensors|svg|tsv|"
    "txt|webp|yaml|yml|zip"
)

_SEPARATOR = r"[/\\]+"
_NAME = r"""[^\s/\\'"`,;:()\[\]{}<>|]*[^\s/\\'"`,;:()\[\]{}<>|.!?]"""  # it does not end in punctuation
_USER = rf"(?:\w+(?:\ (?!and/|or/)[\w.]+|(?:\ [A-Z][\w.]*){{2}})(?=[/\\])|{_NAME})"  # a name may hold spaces
_PATH_START = r"(?:(?<![\w./\\…~-])|(?<=(?<!\S)-[A-Za-z])|(?<=\.\.))(?:file://|[A-Za-z]:)?"
_REST_OF_PATH = rf"(?P<rest>(?:{_SEPARATOR}{_NAME}|{_SEPARATOR}\.\.?(?=[/\\]))*)"

_WEB_ADDRESS = r"(?P<url>(?<![\w+.-])(?!file:)[a-z][a-z0-9+.-]{1,20}://[^\s/'\"]+[^\s'\"?#]*)"
_HOME = (
    rf"(?:{_SEPARATOR}(?:{_ABOVE_HOME})(?:{_SEPARATOR}{_NAME}){{0,2}}?)?"
    rf"{_SEPARATOR}(?:{_HOME_FOLDERS}){_SEPARATOR}{_USER}|~\w*(?=/[\w.]+/)"
)
_EMAIL = (
    r"(?P<email>(?P<bracket><)?(?<![\w.+-])(?!git@)[\w.+-]{1,64}@(?:[^\W_][\w-]*\.)+"
    rf"(?!(?:{_FILE_ENDINGS})\b)[A-Za-z]{{2,24}}(?![\w-]|\.\w)(?(bracket)>))"
)


@functools.cache
def _private_pattern(*roots: str) -> re.Pattern[str]:
    """Return a pattern for e-mail addresses and for paths from these roots. A URL matches whole, to be passed over."""
    return re.compile(rf"{_WEB_ADDRESS}|{_EMAIL}|(?P<root>{_PATH_START}(?:{'|'.join(roots)})){_REST_OF_PATH}")


def _below(folders: str) -> str:
    """Return a pattern for one of these folders and the next, which may be a user's, where a path goes on past it."""
    return rf"{_SEPARATOR}(?:{folders})(?:{_SEPARATOR}{_NAME}(?=[/\\][^\s/\\])|(?=[/\\][^\s/\\]))"


_PERSONAL_ROOTS = (_HOME, _below(_WORKING_FOLDERS))
_DESCRIBED_ROOTS = (
    *_PERSONAL_ROOTS,
    _below(_SYSTEM_FOLDERS),
    rf"(?:(?<=[A-Za-z]:)|(?<=input\ )|(?<=folder\ )|(?=\\\\\w)){_SEPARATOR}{_NAME}(?=[/\\])",  # a drive, a known path
    rf"/{_NAME}(?=(?:/{_NAME})+\.(?:{_FILE_ENDINGS}|pt|sh)\b)",  # a file
    rf"/{_NAME}(?=(?:/{_NAME})*(?:/bin/|\ is\ new\ in\ the\ input))",
)


def without_paths(value: Value, known_paths: Iterable[str] = ()) -> Value:
    """Return a copy of a value, of the same type, without the e-mail addresses and this machine's folders in it.

    Any path under the same top folder as one of `known_paths` is this machine's too.
    """
    suspects: set[str] = set()

    def collect(text: str) -> str:
        if "/" in text or "\\" in text or "@" in text:
            suspects.add(text)
        return text

    copy = map_texts(value, collect)
    if not suspects:
        return copy
    top_folders = sorted({re.escape(path.split("/")[1]) for path in known_paths if re.match(r"/\w[^/]*/.", path)})
    published = _hide(suspects, _private_pattern(*_DESCRIBED_ROOTS, *map(_below, top_folders)))
    return map_texts(value, lambda text: published.get(text, text)) if published else copy


def input_paths(*entries: Entry | None) -> Iterator[str]:
    """Yield the paths of some entries' inputs, to give as `known_paths`."""
    for entry in filter(None, entries):
        yield from (each["path"] for each in entry.inputs)


def published_cells(texts: Iterable[str]) -> dict[str, str]:
    """Return what to publish for those texts of a table that hold an e-mail address or a user's folder."""
    return _hide(texts, _private_pattern(*_PERSONAL_ROOTS))


def private_parts(texts: Iterable[str]) -> Iterator[str]:
    """Yield the e-mail addresses in some texts, and the start of each path up to its user's name."""
    for text in texts:
        for match in _private_pattern(*_PERSONAL_ROOTS).finditer(text):
            if part := match["email"] or match["root"]:
                yield part.removeprefix("file://")


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Return a copy of a value, of the same type, with each text in it changed."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [map_texts(element, change) for element in value]
    if isinstance(value, dict):
        return {map_texts(key, change): map_texts(element, change) for key, element in value.items()}
    if isinstance(value, tuple):
        rebuild = getattr(value, "_make", tuple)  # a named tuple keeps its class
        return rebuild(map_texts(element, change) for element in value)
    if dataclasses.is_dataclass(type(value)):
        return type(value)(**{name: map_texts(field, change) for name, field in vars(value).items()})
    return value


def _hide(texts: Iterable[str], pattern: re.Pattern[str]) -> dict[str, str]:
    """Return each text that holds something private, with what is published in its place."""
    private_texts = set()
    addresses = set()
    names_by_path = {}  # those below the path's root
    for text in texts:
        for match in pattern.finditer(text):
            if match["email"]:
                addresses.add(match["email"].strip("<>"))
            elif match["root"]:
                names_by_path[match[0]] = re.split(_SEPARATOR, match["rest"])[1:][-MAX_NAMES_SHOWN:]
            else:
                continue
            private_texts.add(text)
    short_paths = _shorten(names_by_path)
    address_numbers = _number(sorted(addresses))

    def replace(match: re.Match[str]) -> str:
        if match["email"]:
            return f"[{HIDDEN_ADDRESS}{address_numbers[match['email'].strip('<>')]}]"
        return short_paths[match[0]] if match["root"] else match[0]

    return {text: pattern.sub(replace, text) for text in private_texts}


def _shorten(names_by_path: dict[str, list[str]]) -> dict[str, str]:
    """Cut each path to its last name, or to as many as tell it from the rest. Number those that are still alike."""
    endings: dict[str, str] = {}
    undecided = sorted(names_by_path)
    for length in range(1, MAX_NAMES_SHOWN + 1):
        for path in undecided:
            endings[path] = "".join(f"/{name}" for name in names_by_path[path][-length:])
        counts = Counter(endings[path] for path in undecided)
        undecided = [path for path in undecided if counts[endings[path]] > 1]
    short_paths = {path: HIDDEN_FOLDERS + ending for path, ending in endings.items()}
    seen: Counter[str] = Counter()
    for path in undecided:
        seen[endings[path]] += 1
        short_paths[path] = f"{HIDDEN_FOLDERS}{seen[endings[path]]}{endings[path]}"
    return short_paths


def _number(addresses: list[str]) -> dict[str, str]:
    """Give each address a number with a space before it, unless there is only one."""
    if len(addresses) == 1:
        return {addresses[0]: ""}
    return {address: f" {number}" for number, address in enumerate(addresses, start=1)}
