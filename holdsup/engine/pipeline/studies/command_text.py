"""Reading the `run:` text of a study step, and filling in its values so that they are never read as shell text."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from holdsup.errors import HoldsupError, did_you_mean

SHELL = ["bash", "-e", "-o", "pipefail", "-c"]
SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "fish")
PLACEHOLDER = re.compile(r"(?<!\$)\{(?P<name>[A-Za-z_][\w-]*)\}")
_TOKEN = re.compile(
    r"""(?P<single>'[^']*')
      | (?P<double>"(?:\\.|[^"\\])*")
      | (?P<escaped>\\.)
      | (?P<reference>\$(?P<step>[\w-]+)(?:\([^()]*\))?(?:\.all\b)?)
      | (?P<placeholder>(?<!\$)\{[A-Za-z_][\w-]*\})
      | (?P<plain>[^'"])""",
    re.VERBOSE | re.DOTALL,
)
_SHELL_SYNTAX = re.compile(r"[|&;<>()$`*?~#\n]")
_ASSIGNMENT = re.compile(r"\w+=")
_INERT = re.compile(r"[\w.,:+/@-]*")  # text that means the same inside a shell's script
_MARK = "\0{}\0"  # stands for a value while the words are split
_MARKS = re.compile(r"\0(\d+)\0")


class CommandText(NamedTuple):
    """A command with a numbered mark in place of each for_each value and each reference to a step."""

    words: list[str]  # for a shell, its whole script as one word
    slots: list[str]  # what each mark stands for: `{name}` or `$step`
    needs_shell: bool

    @property
    def references(self) -> list[str]:
        """The references to other steps."""
        return [slot for slot in self.slots if slot.startswith("$")]

    def fill(self, values: Mapping[str, Sequence[str]]) -> list[str]:
        """Return the command's words. A slot with several values becomes as many arguments."""
        if self.needs_shell:
            return self._fill_for_shell(values)
        arguments: list[str] = []
        for word in self.words:
            filled = [word]
            for number in dict.fromkeys(_MARKS.findall(word)):
                slot_values = values[self.slots[int(number)]]
                if _is_shell_script(arguments):
                    _require_inert(slot_values)
                filled = [text.replace(_MARK.format(number), value) for text in filled for value in slot_values]
            arguments += filled
        return arguments

    def _fill_for_shell(self, values: Mapping[str, Sequence[str]]) -> list[str]:
        """Pass each value as an argument of the shell, which its script then names by position."""
        (script,) = self.words
        has_inner_shell = re.search(rf"\b(eval|ssh|({'|'.join(SHELLS)})\s+-\w*c)\b", script)
        arguments: list[str] = []
        for number, slot in enumerate(self.slots):
            if has_inner_shell:
                _require_inert(values[slot])
            positions = range(len(arguments) + 1, len(arguments) + 1 + len(values[slot]))
            script = script.replace(_MARK.format(number), " ".join(f'"${{{position}}}"' for position in positions))
            arguments += values[slot]
        return [*SHELL, script, "bash", *arguments]


def _is_shell_script(words_before: list[str]) -> bool:
    """Say whether the next word is the script of a shell, as after `sh -c`, or is read by one, as after `ssh`."""
    programs = [os.path.basename(word) for word in words_before]
    follows_option = bool(words_before) and bool(re.fullmatch(r"-[a-z]*c", words_before[-1]))
    return "ssh" in programs or (follows_option and any(program in SHELLS for program in programs))


def _require_inert(values: Sequence[str]) -> None:
    for value in values:
        if not _INERT.fullmatch(value):
            remedy = "Write the command without `sh -c`: `run:` takes pipes and redirections itself."
            raise HoldsupError(f"the value '{value}' would be read as part of a shell script", remedy)


def parse_command(written: object, axes: Sequence[str], step_names: Sequence[str]) -> CommandText:
    """Read `run:`, which is a line of text or a list of words. `axes` are the for_each keys that it may use."""
    parser = _Parser(axes, step_names)
    if isinstance(written, list) and written and all(isinstance(word, str) for word in written):
        return CommandText([parser.mark_word(word) for word in written], parser.slots, needs_shell=False)
    if not isinstance(written, str) or not written.strip() or "\0" in written:
        raise HoldsupError("`run` needs a command", "Write it like `run: python probe.py --seed {seed}`.")
    marked = parser.mark_line(written.strip())
    if parser.needs_shell or _ASSIGNMENT.match(marked):
        return CommandText([marked], parser.slots, needs_shell=True)
    return CommandText(shlex.split(marked), parser.slots, needs_shell=False)


def references_in(written: object, step_names: Sequence[str]) -> list[str]:
    """List a command's references to earlier steps, before its for_each keys are all known."""
    texts = [str(word) for word in written] if isinstance(written, list) else [str(written)]
    tokens = [token for text in texts for token in _TOKEN.finditer(text)]
    return [token["reference"] for token in tokens if token["step"] in step_names]


def fill_placeholders(text: str, variant: Mapping[str, str]) -> str:
    """Put for_each values into a path or a kind."""

    def value_of(placeholder: re.Match[str]) -> str:
        return variant[_require_axis(placeholder["name"], list(variant))]

    return PLACEHOLDER.sub(value_of, text)


def _require_axis(written: str, axes: Sequence[str]) -> str:
    name = written.replace("-", "_")
    if name not in axes:
        raise HoldsupError(f"{{{written}}} is no for_each key", did_you_mean(name, axes) or "Add it to for_each.")
    return name


class _Parser:
    """Replaces placeholders and references by marks, which always stand outside any quotes."""

    def __init__(self, axes: Sequence[str], step_names: Sequence[str]) -> None:
        self.axes = axes
        self.step_names = step_names
        self.slots: list[str] = []
        self.needs_shell = False

    def _mark(self, slot: str) -> str:
        if slot not in self.slots:
            self.slots.append(slot)
        return _MARK.format(self.slots.index(slot))

    def _mark_known_placeholders(self, text: str, quote: str) -> str:
        """Mark the for_each keys in quoted text. Other braces there are the script's own, as in an f-string."""

        def mark(placeholder: re.Match[str]) -> str:
            name = placeholder["name"].replace("-", "_")
            return quote + self._mark(f"{{{name}}}") + quote if name in self.axes else placeholder[0]

        return PLACEHOLDER.sub(mark, text)

    def mark_word(self, word: str) -> str:
        token = _TOKEN.match(word)
        if token and token["step"] in self.step_names:
            return self._mark(token["reference"]) + self._mark_known_placeholders(word[token.end() :], quote="")
        return self._mark_known_placeholders(word, quote="")

    def mark_line(self, line: str) -> str:
        pieces = []
        position = 0
        while position < len(line):
            token = _TOKEN.match(line, position)
            if token is None:
                raise HoldsupError("a quote in the command is never closed", "Close it.")
            pieces.append(self._mark_token(token))
            position = token.end()
        return "".join(pieces)

    def _mark_token(self, token: re.Match[str]) -> str:
        text = token[0]
        if token["single"] or token["double"]:
            has_expansion = bool(token["double"]) and ("$" in text or "`" in text)
            self.needs_shell |= has_expansion
            return self._mark_known_placeholders(text, quote=text[0])
        if text == "\xa0":
            raise HoldsupError("the command has a no-break space", "Type a plain one.")
        if token["placeholder"]:
            return self._mark(f"{{{_require_axis(text[1:-1], self.axes)}}}")
        if token["step"] in self.step_names:
            return self._mark(text)
        is_like_a_step = token["reference"] and token["step"].islower()  # and so no variable of the environment
        if is_like_a_step and (hint := did_you_mean(token["step"], self.step_names)):
            raise HoldsupError(f"{text} names no earlier step", hint)
        self.needs_shell |= text == "\\\n" or (not token["escaped"] and bool(_SHELL_SYNTAX.search(text)))
        return text
