"""Few-shot prompts as token ids, with the subject found by character offset."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from holdsup.engine.models.model import Model
from holdsup.engine.relations import Fact, Relation
from holdsup.errors import HoldsupError


class Prompt(NamedTuple):
    ids: list[int]
    subject: int  # the position of the last token of the query's subject

    @property
    def tail(self) -> list[int]:
        """The only tokens that a change to the subject's state can reach."""
        return self.ids[self.subject :]


@dataclass(frozen=True)
class Prompter:
    model: Model
    relation: Relation

    def prompts(self, demonstrations: Sequence[Fact], subjects: Sequence[str]) -> list[Prompt]:
        before, after = self.relation.template.split("{}")
        lead = "".join(f"{before}{s}{after} {o}\n" for s, o in demonstrations) + before
        encoded = self.model.tokenizer(
            [lead + subject + after for subject in subjects], add_special_tokens=False, return_offsets_mapping=True
        )
        prompts = []
        for subject, ids, offsets in zip(subjects, encoded.input_ids, encoded.offset_mapping, strict=True):
            end = len(lead) + len(subject)
            last = max(index for index, (start, _) in enumerate(offsets) if start < end)
            prompts.append(Prompt([self.model.bos, *ids, *self._shared_space], last + 1))
        longest, limit = max(len(p.ids) for p in prompts), self.model.module.config.max_position_embeddings
        if longest > limit:
            cause = f"a prompt of '{self.relation.name}' has {longest} tokens, and {self.model.name} takes {limit}"
            raise HoldsupError(cause, "Use fewer --shots.")
        return prompts

    def first_tokens(self, facts: Sequence[Fact]) -> list[int]:
        """Each object's first token as it follows the query, passing over a bare space."""
        return [next(t for t in answer if not self._is_space(t)) for answer in self._answers(facts)]

    @cached_property
    def _shared_space(self) -> list[int]:
        """Where every object starts with a bare space (years, for Llama), the prompt must end with it.

        Otherwise the model's next token would be that space, and no answer could ever be right.
        """
        first = {answer[0] for answer in self._answers(self.relation.facts)}
        return list(first) if len(first) == 1 and self._is_space(*first) else []

    def _is_space(self, token: int) -> bool:
        return not self.model.tokenizer.decode([token]).strip()

    def _answers(self, facts: Sequence[Fact]) -> list[list[int]]:
        queries = [self.relation.template.replace("{}", fact.subject) for fact in facts]
        encoded = self.model.tokenizer(
            [f"{query} {fact.object}" for query, fact in zip(queries, facts, strict=True)],
            add_special_tokens=False,
            return_offsets_mapping=True,
        )
        return [
            [token for token, (_, end) in zip(ids, offsets, strict=True) if end > len(query)]
            for query, ids, offsets in zip(queries, encoded.input_ids, encoded.offset_mapping, strict=True)
        ]
