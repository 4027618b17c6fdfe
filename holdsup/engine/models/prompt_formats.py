"""How questions and answers are laid out for a model: as plain lines, or as turns in its own chat template."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from holdsup.engine.models.fingerprints import FINGERPRINT_LENGTH
from holdsup.engine.models.model import Model
from holdsup.errors import HoldsupError, first_line

MARK = "\x00"  # shows where a place in a message ends up in the chat; no subject or template may hold it
BOM = "\ufeff"
MAX_CHAT_LENGTH = 1_000_000  # characters
# Some templates write today's date into the system prompt. They are given this one, so that a result can be repeated.
FIXED_DATE = datetime(2024, 7, 26)
DATE_DIRECTIVES = [f"%{letter}" for letter in "aAbBdHIjmMpSyY"]
WITHOUT_CHAT = "Leave out --chat."


class Exchange(NamedTuple):
    """Holds a question with its answer."""

    question: str
    answer: str


class MarkedText(NamedTuple):
    """Holds a text and a place in it, such as the end of the subject."""

    text: str
    place: int  # the number of characters before it


@dataclass(frozen=True)
class PlainFormat:
    """Starts with BOS, and writes each question and its answer on one line."""

    model: Model
    before_answer = " "
    fingerprint = None

    @property
    def start_tokens(self) -> list[int]:
        """The tokens that come before the text."""
        return [self.model.bos]

    def lay_out(self, earlier: Sequence[Exchange], question: MarkedText) -> MarkedText:
        """Return the text that ends with the question, and where the question's marked place is in it."""
        lines = "".join(f"{exchange.question} {exchange.answer}\n" for exchange in earlier)
        return MarkedText(lines + question.text, len(lines) + question.place)


@dataclass(frozen=True)
class ChatFormat:
    """Writes each question as the user's turn and each answer as the assistant's, with the model's own template.

    A template is a Jinja program. Transformers runs it in a sandbox, where it reaches neither files nor Python.
    """

    model: Model

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the template."""
        return hashlib.sha256(self._template.encode(errors="replace")).hexdigest()[:FINGERPRINT_LENGTH]

    @cached_property
    def start_tokens(self) -> list[int]:
        """The tokens that come before the text. A template writes its own, unless it writes nothing there at all."""
        starts_with_message = self._render([MARK]).startswith(MARK)
        return [self.model.bos] if starts_with_message else []

    @cached_property
    def before_answer(self) -> str:
        """The spaces, if any, that the template puts between the end of a prompt and the answer."""
        prompt = self._render(["Question"])
        up_to_answer, mark, _ = self._render(["Question", MARK]).partition(MARK)
        between = up_to_answer.removeprefix(prompt)
        if not mark or not up_to_answer.startswith(prompt) or between.strip():
            raise self._refusal("does not put the answer straight after the prompt")
        return between

    def lay_out(self, earlier: Sequence[Exchange], question: MarkedText) -> MarkedText:
        """Return the chat up to the start of the answer, and where the question's marked place is in it."""
        earlier_turns = [turn for exchange in earlier for turn in exchange]
        before_place = question.text[: question.place]
        after_place = question.text[question.place :]
        text = self._render([*earlier_turns, question.text])
        before_mark, mark, after_mark = self._render([*earlier_turns, before_place + MARK + after_place]).partition(
            MARK
        )
        if not mark or before_mark + after_mark != text or not before_mark.endswith(before_place.lstrip()):
            raise self._refusal("does not show each message once and as it is")
        return MarkedText(text, len(before_mark))

    @cached_property
    def _template(self) -> str:
        try:
            return str(self.model.tokenizer.get_chat_template()).removeprefix(BOM)  # transformers would keep it
        except ValueError:
            raise HoldsupError(f"{self.model.name} has no chat template", WITHOUT_CHAT) from None

    def _render(self, turns: list[str]) -> str:
        """Render turns that alternate from the user's on. If the user's is the last, open the assistant's."""
        roles = ("user", "assistant")
        messages = [{"role": roles[number % 2], "content": turn} for number, turn in enumerate(turns)]
        template = _FIXED_CLOCK + self._template
        try:
            text = self.model.tokenizer.apply_chat_template(
                messages, chat_template=template, add_generation_prompt=messages[-1]["role"] == "user", tokenize=False
            )
        except Exception as error:  # a template can fail in any way that a program can
            raise self._refusal(f"failed ({first_line(error)})") from None
        if len(text) > MAX_CHAT_LENGTH:
            raise self._refusal(f"wrote more than {MAX_CHAT_LENGTH:,} characters")
        return text.rstrip(" ")  # a space before the answer belongs to the answer's first token

    def _refusal(self, fault: str) -> HoldsupError:
        return HoldsupError(f"the chat template of {self.model.name} {fault}", WITHOUT_CHAT)


def prompt_format(model: Model, chat: bool) -> PlainFormat | ChatFormat:
    """Return the model's chat format, or the plain one."""
    return ChatFormat(model) if chat else PlainFormat(model)


def template_fingerprint(model: Model) -> str | None:
    """Return a hash of the model's chat template, without running it; or None if it has none."""
    try:
        return ChatFormat(model).fingerprint
    except HoldsupError:
        return None


def _fixed_clock() -> str:
    """Return a Jinja macro that hides the `strftime_now` of transformers. A template cannot be passed a function."""
    filters = "".join(f" | replace('{code}', '{FIXED_DATE.strftime(code)}')" for code in DATE_DIRECTIVES)
    return "{% macro strftime_now(format) %}{{ format" + filters + " }}{% endmacro %}\n"  # Jinja drops this newline


_FIXED_CLOCK = _fixed_clock()
