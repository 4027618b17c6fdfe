"""Prompts as token ids, with the subject found by character offset: few-shot ones, and a user's own text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from holdsup.engine.models.model import Model
from holdsup.engine.models.prompt_formats import ChatFormat, Exchange, MarkedText, PlainFormat, prompt_format
from holdsup.engine.relations import FORBIDDEN_CHARACTERS, Fact, Relation
from holdsup.errors import HoldsupError


class Prompt(NamedTuple):
    """Holds the tokens of one prompt: BOS, the demonstrations, and then the query about one subject."""

    ids: list[int]
    subject_position: int  # of the last token of the query's subject

    @property
    def tail(self) -> list[int]:
        """The tokens from the subject's last one on. A change to the subject's state can reach no others."""
        return self.ids[self.subject_position :]


@dataclass(frozen=True)
class Prompter:
    """Writes and tokenizes the prompts of one relation for one model."""

    model: Model
    relation: Relation
    chat: bool = False  # through the model's chat template, and not as plain lines

    @cached_property
    def format(self) -> PlainFormat | ChatFormat:
        """The layout of its prompts."""
        return prompt_format(self.model, self.chat)

    def prompts(self, demonstrations: Sequence[Fact], subjects: Sequence[str]) -> list[Prompt]:
        """Return a prompt for each subject, all with the same demonstrations."""
        exchanges = [Exchange(self._query(fact.subject).text, fact.object) for fact in demonstrations]
        texts = [self.format.lay_out(exchanges, self._query(subject)) for subject in subjects]
        prompts = _encode(self.format, texts, end_tokens=self._trailing_space)
        longest = max(len(prompt.ids) for prompt in prompts)
        require_within_context(self.model, longest, f"a prompt of '{self.relation.name}'", "Use fewer --shots.")
        return prompts

    def first_tokens(self, facts: Sequence[Fact]) -> list[int]:
        """Return each object's first token as it follows the query, passing over a bare space."""
        return [tokens[0] for tokens in self.object_tokens(facts)]

    def object_tokens(self, facts: Sequence[Fact]) -> list[list[int]]:
        """Return all the tokens of each object as it follows the query, passing over a bare space at its start."""
        return [self._without_leading_space(tokens) for tokens in self._answer_tokens(facts)]

    @cached_property
    def _trailing_space(self) -> list[int]:
        """The space token that ends the prompt if every object starts with it (years, for Llama); else nothing.

        Without it the model's next token would be that space, and no answer could ever be right.
        """
        starting_tokens = {tokens[0] for tokens in self._answer_tokens(self.relation.facts)}
        if len(starting_tokens) != 1:
            return []
        token = starting_tokens.pop()
        return [token] if self._is_space(token) else []

    def _answer_tokens(self, facts: Sequence[Fact]) -> list[list[int]]:
        """Return the tokens that follow each fact's query, up to the end of its object."""
        queries = [self.format.lay_out([], self._query(fact.subject)).text for fact in facts]
        statements = [
            query + self.format.before_answer + fact.object for query, fact in zip(queries, facts, strict=True)
        ]
        encoded = _tokenize(self.model, statements)
        answers = []
        for query, ids, offsets in zip(queries, encoded.input_ids, encoded.offset_mapping, strict=True):
            answers.append([token for token, (_, end) in zip(ids, offsets, strict=True) if end > len(query)])
        return answers

    def _query(self, subject: str) -> MarkedText:
        """Fill the template, and mark the end of the subject."""
        before_subject, after_subject = self.relation.template.split("{}")
        return MarkedText(before_subject + subject + after_subject, len(before_subject) + len(subject))

    def _without_leading_space(self, tokens: list[int]) -> list[int]:
        start = next(index for index, token in enumerate(tokens) if not self._is_space(token))
        return tokens[start:]

    def _is_space(self, token: int) -> bool:
        return not self.model.tokenizer.decode([token]).strip()


def text_prompt(model: Model, text: str, subject: str | None = None, chat: bool = False) -> Prompt:
    """Return any text as a prompt; with `chat`, as the user's turn.

    The subject is its last mention in the text. With no subject, the text's last token stands for one.
    """
    require_plain_text(text, "the text")
    subject_end = len(text.rstrip()) if subject is None else _end_of_last_mention(text, subject)
    layout = prompt_format(model, chat)
    (prompt,) = _encode(layout, [layout.lay_out([], MarkedText(text, subject_end))])
    require_within_context(model, len(prompt.ids), "the text", "Shorten it.")
    return prompt


def require_plain_text(text: str, what: str) -> None:
    """Refuse a text that is blank, or that holds a NUL, an escape or half of a character."""
    if not text.strip() or FORBIDDEN_CHARACTERS.search(text):
        raise HoldsupError(f"{what} is empty, or is not plain text", "Give a word or more, in UTF-8.")


def require_within_context(model: Model, token_count: int, what: str, remedy: str) -> None:
    """Refuse more tokens than the model has positions for."""
    limit = model.module.config.max_position_embeddings
    if token_count > limit:
        raise HoldsupError(f"{what} has {token_count} tokens, and {model.name} takes {limit}", remedy)


def _end_of_last_mention(text: str, subject: str) -> int:
    """Return where the subject's last mention ends. "Niger" in "Nigeria" is none, but "中国" in "中国的" is one."""
    require_plain_text(subject, "the subject")
    latin_letter_or_digit = r"[0-9A-Za-zÀ-ɏ]"
    pattern = f"(?<!{latin_letter_or_digit}){re.escape(subject.strip())}(?!{latin_letter_or_digit})"
    ends = [mention.end() for mention in re.finditer(pattern, text)]
    if not ends:
        raise HoldsupError(f"the text does not mention '{subject}'", "Write the subject as the text does.")
    return ends[-1]


def _encode(
    layout: PlainFormat | ChatFormat, texts: Sequence[MarkedText], end_tokens: Sequence[int] = ()
) -> list[Prompt]:
    """Tokenize texts in which the end of the subject is marked."""
    encoded = _tokenize(layout.model, [marked.text for marked in texts])
    prompts = []
    for marked, ids, offsets in zip(texts, encoded.input_ids, encoded.offset_mapping, strict=True):
        last_subject_token = max(index for index, (start, _) in enumerate(offsets) if start < marked.place)
        position = len(layout.start_tokens) + last_subject_token
        prompts.append(Prompt([*layout.start_tokens, *ids, *end_tokens], subject_position=position))
    return prompts


def _tokenize(model: Model, texts: list[str]) -> Any:
    """Return the texts' `input_ids`, and in `offset_mapping` the (start, end) characters of each token."""
    return model.tokenizer(texts, add_special_tokens=False, return_offsets_mapping=True)
