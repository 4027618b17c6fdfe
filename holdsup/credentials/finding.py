"""Finding credentials in text and in commands.

A credential is known by its form (`hf_…`), by its place (in a URL), or by its name. "Token" and "secret" are everyday
words in this field, so under those names a value is masked only if it looks random.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

Span = tuple[int, int]

# The patterns are compiled when first used, so that a command which masks nothing does not wait for them.
_LAST_WORDS = r"(?:token|key|secret|pass(?:word|wd|phrase)?|pwd|auth(?:orization)?|credential|sig(?:nature)?)s?"
_PREFIXES = "hf_|api_org_|gh[pousr]_|gsk_|r8_|xai-|pplx-|[sr]k_(?:live|test)_"
_LONG_PREFIXES = "sk-|github_pat_|glpat-|xox[abprs]-|AIza|wandb_v1_|pypi-AgE"
# Text that does not match this holds no credential. It is written so that Arrow can search a whole column for it.
HINT = (
    rf"""(?i){_LAST_WORDS}\\?["']?\s*[=:]|--[\w-]{{0,80}}{_LAST_WORDS}|{_PREFIXES}|{_LONG_PREFIXES}"""
    r"|A[KS]IA\w{16}|eyJ|://|bearer |login |curl |PRIVATE KEY"
)
_FORMS = (  # in each, the first group is the credential
    rf"(?<![A-Za-z0-9])((?:{_PREFIXES})[A-Za-z0-9]{{20,}})",
    rf"(?<![\w-])((?:{_LONG_PREFIXES})(?=[\w-]{{0,200}}?(?:[A-Za-z0-9]{{20}}|[A-Z][a-z_-]*\d))[\w-]{{20,}})",
    r"\b(A[KS]IA[A-Z0-9]{16})\b",
    r"(?<![\w-])(eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*)",  # a JSON web token
    r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]{0,20}PRIVATE KEY-----|\Z))",
    r"""://[^\s/:"',]{0,200}:(?!\d+[,?#])([^\s/"]{1,500})@[\w\[]""",  # the password in a URL
    r"://([A-Za-z0-9]{20,})@",
    r"(?i)[?&]key=((?=[\w-]*\d)[\w-]{20,})",
    r"""(?i)authorization\\?["']?\s*[:=]\s*\\?["']?(?:bearer|basic|token) +([\w.~+/=-]+)""",
    r"\b[Bb]earer +((?=[\w.~+/-]*[\dA-Z])[\w.~+/=-]{16,})",
    r"""\bcurl\b[^\n]{0,500}? (?:-u|--user)[ =]["']?[^\s:]{1,200}:([^\s"']+)""",
    r"\blogin +([0-9a-f]{40})\b",
)
_FORMS_IN_NAMES = (
    rf"(?<![A-Za-z0-9])(?:(?:{_LONG_PREFIXES.replace('-', '_')})(?=\w{{0,200}}?[A-Za-z0-9]{{20}})\w{{20,}}"
    r"|A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])|eyJ\w{8,200}_eyJ\w{8,})"
)
_ASSIGNMENT = (  # name=value, "name": "value", --name value, and "--name", "value"
    rf"""(?i)(?<![\w-])(?P<name>(?P<flag>--)?[\w-]{{0,80}}?{_LAST_WORDS})"""
    r"""(?:\\?["']?[ \t]*[=:][ \t]*|(?(flag)(?:[ \t]+(?!-)|\\?["'],\s*)|(?!)))"""
    r"""(?=\\?"(?P<double>[^"\n]*?)\\?"|'(?P<single>[^'\n]*)'|(?P<bare>[^\s,;&"'\\=][^\s,;&"'\\]{0,1000}))"""
)
_SERVICES = "hf|huggingface|hub|github|gh|gitlab|wandb|openai|anthropic|azure|aws|slack|mlflow|comet|neptune"
_SURE_NAME = (
    r"(?:.*_)?(?:\w*pass(?:word|wd|phrase)|pwd|authorization|(?:db|user)_pass|(?:client|api|app|jwt)_?secret"
    rf"|(?:api|access|secret|private|auth|account|subscription|{_SERVICES})_?keys?"
    rf"|(?:api|access|auth|oauth|bearer|refresh|session|{_SERVICES})_?token)"
)
_POSSIBLE_NAME = r"(?:.*_)?(?:token|secret|auth|credentials?|pass)|sig|x_\w+_signature"
_SWITCH_NAME = r"(?:.*_)?(?:no|use|ask|has|is|with|without|needs?|requires?)_(?:[a-z]+_)?[a-z]+"
_NOT_A_CREDENTIAL = (
    r"(?i:|true|false|none|null|nan|n/a|yes|no|empty|bearer|basic|token|\*+|-)"
    r"|-?\d*\.\d+"  # a score
    r"|\$[A-Z_][A-Z0-9_]*|\$[a-z_]+|\$[{(].*|<.*>|\{.*|\[.*"  # a variable, a placeholder, or the mask itself
    r"|[A-Z_]+_(?:KEY|TOKEN|SECRET|PASSWORD)"  # a variable's name
    r"|(?![A-Za-z0-9/+]{40}$)(?:~|\.\.?|[A-Z]:)?[/\\].*|[\w/.-]+\.(?:json|pem|txt)"  # a path, but no AWS key
)


def is_credential(name: str, value: str) -> bool:
    """Say whether a value is a credential, going by the name that it has."""
    if names_credential(name):
        return not re.fullmatch(_NOT_A_CREDENTIAL, value)
    could_be_one = _could_name_credential(name) and not re.fullmatch(_NOT_A_CREDENTIAL, value)
    return could_be_one and _looks_random(value)


@lru_cache(maxsize=4096)
def names_credential(name: str) -> bool:
    """Say whether a name means a credential whatever its value looks like, as `password` and `api_key` do."""
    words = _as_words(name)
    return bool(re.fullmatch(_SURE_NAME, words)) and not re.fullmatch(_SWITCH_NAME, words)


@lru_cache(maxsize=4096)
def _could_name_credential(name: str) -> bool:
    return bool(re.fullmatch(f"{_POSSIBLE_NAME}|{_SURE_NAME}", _as_words(name)))


def _as_words(name: str) -> str:
    """Spell the end of a name in lower case with _ between words, less any `_2` or `_value` that reading added."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", name[-100:]).lower().strip("_")
    return re.sub(r"(?:_(?:\d+|value|text))+$", "", parted)


def _looks_random(value: str) -> bool:
    """Say whether a value has a long run of characters that is no word, and no word with a number after it."""
    if not re.fullmatch(r"[\w.~+/=%:-]+", value, re.ASCII):
        return False
    for run in re.findall(r"[A-Za-z0-9]{8,}", value):
        is_word = re.fullmatch(r"[A-Z]?[a-z]+|(?:[A-Z]?[a-z]{3,})+", run) or (run.isalpha() and len(run) < 16)
        is_numbered_word = re.fullmatch(r"[A-Za-z]{0,15}\d{0,15}", run) and len(run) < 16
        if not is_word and not is_numbered_word:
            return True
    return False


def find_in_text(text: str) -> Iterator[Span]:
    """Yield where each credential is in a text. Two may overlap."""
    if not re.search(HINT, text):
        return
    for form in _FORMS:
        for match in re.finditer(form, text):
            if not re.fullmatch(r"\$[A-Z_{(].*|\{.*\}|<.*>", match[1]):
                yield match.span(1)
    for match in re.finditer(_ASSIGNMENT, text):
        group = next(group for group in ("double", "single", "bare") if match[group] is not None)
        value = match[group].rstrip(")]}") if group == "bare" else match[group]
        if is_credential(match["name"], value):
            yield match.start(group), match.start(group) + len(value)


def find_in_name(name: str) -> Iterator[Span]:
    """Yield where each credential is in an identifier, in which `_` stands for any punctuation."""
    yield from find_in_text(name)
    for match in re.finditer(_FORMS_IN_NAMES, name):
        yield match.span()


def find_in_words(words: Sequence[str]) -> list[list[Span]]:
    """List where the credentials are in each word of a command."""
    spans = [list(find_in_text(word)) for word in words]
    for index, word in enumerate(words):
        previous = words[index - 1] if index else ""
        name, equals, value = word.partition("=")
        if equals and re.fullmatch(r"--?[\w-]+|[A-Z0-9_]+", name) and is_credential(name, value):
            spans[index].append((len(name) + 1, len(word)))
        elif re.fullmatch(r"--?[\w-]+", previous) and not word.startswith("--") and is_credential(previous, word):
            spans[index].append((0, len(word)))
        elif previous in ("-u", "--user", "login"):
            context = f"{'curl' if 'curl' in words else ''} {previous} "
            spans[index] += [(start - len(context), end - len(context)) for start, end in find_in_text(context + word)]
    return spans
