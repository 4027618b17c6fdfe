"""Few-shot prompts as token ids, with the subject found by character offset."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from holdsup.engine.models.model import Model
from holdsup.engine.relations import Fact, Relation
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

    def prompts(self, demonstrations: Sequence[Fact], subjects: Sequence[str]) -> list[Prompt]:
        """Return a prompt for each subject, all with the same demonstrations."""
        template_start, template_end = self.relation.template.split("{}")
        lines = [f"{self._statement(fact)}\n" for fact in demonstrations]
        before_subject = "".join(lines) + template_start
        encoded = self._tokenize([before_subject + subject + template_end for subject in subjects])

        prompts = []
        for subject, ids, offsets in zip(subjects, encoded.input_ids, encoded.offset_mapping, strict=True):
            subject_end = len(before_subject) + len(subject)
            last_subject_token = max(index for index, (start, _) in enumerate(offsets) if start < subject_end)
            prompt_ids = [self.model.bos, *ids, *self._trailing_space]
            prompts.append(Prompt(prompt_ids, subject_position=last_subject_token + 1))  # BOS comes first
        self._require_within_context(prompts)
        return prompts

    def first_tokens(self, facts: Sequence[Fact]) -> list[int]:
        """Return each object's first token as it follows the query, passing over a bare space."""
        return [self._first_other_than_space(tokens) for tokens in self._object_tokens(facts)]

    @cached_property
    def _trailing_space(self) -> list[int]:
        """The space token that ends the prompt if every object starts with it (years, for Llama); else nothing.

        Without it the model's next token would be that space, and no answer could ever be right.
        """
        starting_tokens = {tokens[0] for tokens in self._object_tokens(self.relation.facts)}
        if len(starting_tokens) != 1:
            return []
        token = starting_tokens.pop()
        return [token] if self._is_space(token) else []

    def _object_tokens(self, facts: Sequence[Fact]) -> list[list[int]]:
        """Return the tokens of each object, as they are when it follows its query."""
        encoded = self._tokenize([self._statement(fact) for fact in facts])
        object_tokens = []
        for fact, ids, offsets in zip(facts, encoded.input_ids, encoded.offset_mapping, strict=True):
            query_end = len(self._query(fact.subject))
            object_tokens.append([token for token, (_, end) in zip(ids, offsets, strict=True) if end > query_end])
        return object_tokens

    def _query(self, subject: str) -> str:
        return self.relation.template.replace("{}", subject)

    def _statement(self, fact: Fact) -> str:
        return f"{self._query(fact.subject)} {fact.object}"

    def _tokenize(self, texts: list[str]) -> Any:
        """Return the texts' `input_ids`, and in `offset_mapping` the (start, end) characters of each token."""
        return self.model.tokenizer(texts, add_special_tokens=False, return_offsets_mapping=True)

    def _first_other_than_space(self, tokens: list[int]) -> int:
        return next(token for token in tokens if not self._is_space(token))

    def _is_space(self, token: int) -> bool:
        return not self.model.tokenizer.decode([token]).strip()

    def _require_within_context(self, prompts: list[Prompt]) -> None:
        longest = max(len(prompt.ids) for prompt in prompts)
        limit = self.model.module.config.max_position_embeddings
        if longest > limit:
            cause = f"a prompt of '{self.relation.name}' has {longest} tokens, and {self.model.name} takes {limit}"
            raise HoldsupError(cause, "Use fewer --shots.")
