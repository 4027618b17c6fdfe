"""Reading a record's config from holdsup.yaml and luria.yaml."""

import re

from holdsup import yamltext
from holdsup.errors import HoldsupError, did_you_mean
from holdsup.records.text.config import (
    DEFAULT_RELIANCE,
    DEFAULT_SCHEMES,
    EVIDENCE_FOLDER,
    LURIA_CONFIG_FILE,
    OLD_LURIA_CONFIG_FILE,
    OWN_CONFIG_FILE,
    ConfigFault,
    Journal,
    LintSettings,
    NamedPattern,
    RecordConfig,
    Scheme,
)
from holdsup.records.text.config_section import Section
from holdsup.records.text.remotes import ANY_SCHEME, Remote
from holdsup.records.text.scheme_reader import SchemeReader

CONFIG_KEYS = ("title", "schemes", "vocabularies", "remotes", "reliance", "journals", "issue_url", "patterns", "lint")
LURIAS_DEFAULT_JOURNAL = Journal("devlog", "record/devlog.d", "docs/devlog")
_GITHUB_FILE = "https://github.com/{repo}/blob/{ref}/{dir}/{filename}"
_GITHUB_SECTION = "https://github.com/{repo}/blob/{ref}/{document}#{anchor}"


def parse_config(texts: dict[str, str]) -> RecordConfig:
    """Parse what `config_texts` returns.

    Each key comes from the first file that has it, so a holdsup.yaml with only a title keeps Luria's schemes.
    """
    faults: list[ConfigFault] = []
    documents = [yamltext.parse(text, name) for name, text in texts.items() if name != OLD_LURIA_CONFIG_FILE]
    files = [Section(document, (), document.data, faults) for document in documents]
    if OWN_CONFIG_FILE in texts:
        _refuse_misspelt_keys(files[0])
    no_file = Section(yamltext.Document({}, {}, OWN_CONFIG_FILE), (), {}, faults)

    def file_with(key: str) -> Section:
        return next((file for file in files if file.data.get(key)), no_file)

    declared_schemes = file_with("schemes").child("schemes")
    if OLD_LURIA_CONFIG_FILE in texts and LURIA_CONFIG_FILE not in texts and not declared_schemes.data:
        remedy = f"Run `luria upgrade yaml`, which turns it into {LURIA_CONFIG_FILE}."
        raise HoldsupError("this is Luria's older config, which holdsup does not read", remedy, OLD_LURIA_CONFIG_FILE)
    remotes = {name.upper(): _read_remote(name, remote) for name, remote in file_with("remotes").children("remotes")}
    scheme_reader = SchemeReader(declared_schemes, file_with("vocabularies").child("vocabularies").data, remotes)
    schemes = scheme_reader.read_schemes() or DEFAULT_SCHEMES
    journals = _read_journals(file_with("journals"))
    if scheme_reader.for_luria and not any("journals" in file.data for file in files):
        journals = [LURIAS_DEFAULT_JOURNAL]
    reliance = _read_reliance(file_with("reliance"), schemes)
    return RecordConfig(
        title=file_with("title").text("title"),
        schemes=schemes,
        remotes=remotes,
        reliance=reliance,
        journals=journals,
        issue_url=file_with("issue_url").text("issue_url"),
        lint=_read_lint(file_with("lint").optional_child("lint"), file_with("patterns"), scheme_reader.for_luria),
    )


def _refuse_misspelt_keys(file: Section) -> None:
    for key in file.data:
        suggestion = "" if key in CONFIG_KEYS else did_you_mean(key, CONFIG_KEYS)
        if suggestion:
            raise file.error(key, f"unknown key '{key}'", suggestion)


def _read_reliance(file: Section, schemes: dict[str, Scheme]) -> tuple[str, ...]:
    known = {name for scheme in schemes.values() for name in scheme.relations}
    for field in file.texts("reliance"):
        if field not in known:
            remedy = did_you_mean(field, known) or "Declare it under a scheme's `references`."
            file.add_fault("reliance", f"`reliance` lists '{field}', which is no reference. {remedy}")
    return tuple(file.texts("reliance")) or DEFAULT_RELIANCE


def _read_remote(name: str, settings: Section) -> Remote:
    uid = settings.text("uid")
    try:
        re.compile(uid)
    except (re.error, OverflowError, RecursionError):
        settings.add_fault("uid", f"the `uid` of {name} is not a regular expression that can be used. Mend it.")
        uid = ""
    repo = settings.text("repo")
    places = {
        "repo": repo,
        "ref": settings.text("ref") or "main",
        "dir": settings.text("dir") or "record/decisions.d",
        **({"prefix": name} if uid else {}),
    }
    template = _own_url(settings) or (_GITHUB_FILE if repo and not uid else "")
    urls = {ANY_SCHEME: _with_places(template, places)}
    for prefix, scheme in settings.children("schemes"):
        urls[prefix.upper()] = _url_of_remote_scheme(prefix, scheme, places)
    issue_url = settings.text("issue_url") or (f"https://github.com/{repo}/issues/{{n}}" if repo else "")
    return Remote((name + (settings.text("delim") or "-")).upper(), uid, urls, issue_url)


def _own_url(settings: Section) -> str:
    return settings.text("url") or settings.optional_child("uris").text("read")


def _url_of_remote_scheme(prefix: str, settings: Section, places: dict[str, str]) -> str:
    template = _own_url(settings)
    if not template and places["repo"]:
        if settings.text("document"):
            template = _GITHUB_SECTION
        elif settings.text("dir"):
            template = _GITHUB_FILE
    own_places = {
        "dir": settings.text("dir") or places["dir"],
        "document": settings.text("document"),
        "anchor": settings.text("anchor") or f"{prefix.lower()}-{{number}}",
    }
    return _with_places(template, places | own_places)


def _with_places(template: str, places: dict[str, str]) -> str:
    """Fill the placeholders of a URL that are the same for every code."""
    for name, text in places.items():
        template = template.replace(f"{{{name}}}", text)
    return template


def _read_journals(file: Section) -> list[Journal]:
    journals = []
    for name, settings in file.children("journals"):
        folder = settings.folder("dir", f"record/{name}.d")
        holds_evidence = f"{EVIDENCE_FOLDER}/".startswith(f"{folder}/") or folder.startswith(f"{EVIDENCE_FOLDER}/")
        if not re.fullmatch(r"[A-Za-z][\w-]{0,60}", name) or name.lower() == "ev":
            settings.add_fault("dir", f"'{name}' cannot be a journal's name. Use a word, such as devlog.")
        elif folder == "." or holds_evidence:
            settings.add_fault("dir", f"the journal '{name}' has no folder of its own. Give it one.")
        else:
            journals.append(Journal(name, folder, settings.text("output")))
    return journals


def _read_lint(settings: Section, file_with_patterns: Section, for_luria: bool) -> LintSettings:
    settings.report_misspelt_keys(("fail_on", "mute", "baseline"))
    declared = file_with_patterns.optional_child("patterns")
    patterns = [_read_pattern(declared, name) for name in declared.data]
    names = [pattern.name for pattern in patterns]
    for name in settings.texts("fail_on"):
        if name not in names and "-" not in name and (hint := did_you_mean(name, names)):  # Luria's own have hyphens
            settings.add_fault("fail_on", f"`fail_on` lists '{name}', which is no pattern. {hint}")
    counts = settings.optional_child("baseline")
    baseline = {name: int(counts.text(name)) for name in counts.data if re.fullmatch("[0-9]{1,9}", counts.text(name))}
    faults = list(dict.fromkeys(settings.faults))
    return LintSettings(patterns, faults, settings.texts("fail_on"), settings.texts("mute"), baseline, for_luria)


def _read_pattern(declared: Section, name: str) -> NamedPattern:
    path = str(declared.document.path)
    if not isinstance(declared.data[name], dict):
        return NamedPattern(name, declared.text(name), report=False, blurb="", path=path, line=declared.line(name))
    settings = declared.child(name)
    settings.report_misspelt_keys(("match", "report"))
    blurb = " ".join(settings.text("blurb").split())
    return NamedPattern(name, settings.text("match"), settings.flag("report"), blurb, path, settings.line("match"))
