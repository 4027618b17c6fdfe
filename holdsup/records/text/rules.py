"""What a config asks of the front matter of a scheme's items."""

from typing import Any, NamedTuple

# How many members of a group an item may have: the fewest, and the most or None.
GROUP_SIZES = {"any": (0, None), "at-least-one": (1, None), "at-most-one": (0, 1), "exactly-one": (1, 1)}


class Condition(NamedTuple):
    """Holds for an item whose field has one of these values."""

    field: str
    values: list[str]


class Derivation(NamedTuple):
    """How a field that is never written is worked out."""

    template: str  # such as {tags[0]}
    lender: str = ""  # the reference whose target fills the template, if the item itself does not
    position: int = 0  # which of that reference's targets


class FieldRule(NamedTuple):
    """What one field must hold."""

    required_when: Condition | None = None
    forbidden_when: Condition | None = None
    derivation: Derivation | None = None
    required: bool = False
    single: bool = False  # a list is refused
    many: bool = False  # it is declared to be a list, though one value will do
    vocabulary: tuple[str, ...] = ()  # the only words that it may hold, if it has any
    default: tuple[str, ...] = ()  # what it is read as when it is absent
    targets: tuple[str, ...] = ()  # the schemes and remotes whose codes it may hold, if it is a reference
    unique: bool = False
    lenient: bool = False  # no config asked for it, so any letter case and any other record's code will do

    @classmethod
    def from_json(cls, data: list[Any]) -> "FieldRule":
        """Rebuild a rule that was stored as JSON."""
        required_when, forbidden_when, derivation, *rest = data
        plain: list[Any] = [tuple(value) if isinstance(value, list) else value for value in rest]
        return cls(
            required_when and Condition(*required_when),
            forbidden_when and Condition(*forbidden_when),
            derivation and Derivation(*derivation),
            *plain,
        )


class GroupRule(NamedTuple):
    """How many an item may have of some fields, or of some values of one field."""

    name: str
    members: list[str]
    require: str  # a key of GROUP_SIZES
    field: str  # the one whose values the members are, or "" if they are fields
    excluded_by: list[str]  # values beside which no member may stand


class Rules(NamedTuple):
    """All the rules of one scheme."""

    fields: dict[str, FieldRule]
    groups: list[GroupRule]
    successor: str = "superseded_by"  # an item may share a unique value with one that it names here

    @classmethod
    def from_json(cls, data: list[Any]) -> "Rules":
        """Rebuild rules that were stored as JSON."""
        fields, groups, successor = data
        field_rules = {name: FieldRule.from_json(rule) for name, rule in fields.items()}
        return cls(field_rules, [GroupRule(*group) for group in groups], successor)

    @property
    def borrowed_fields(self) -> set[str]:
        """The fields that are derived from another item."""
        return {name for name, rule in self.fields.items() if rule.derivation and rule.derivation.lender}

    def split(self) -> tuple["Rules", "Rules"]:
        """Return the rules that an item's own file settles, and those that read a field borrowed from another item."""
        borrowed = self.borrowed_fields
        own = Rules({}, [], self.successor)
        others = Rules({}, [], self.successor)
        for name, rule in self.fields.items():
            conditions = [condition.field for condition in (rule.required_when, rule.forbidden_when) if condition]
            checks_value = rule.vocabulary or conditions
            reads_borrowed = checks_value and borrowed.intersection([name, *conditions])
            (others if reads_borrowed else own).fields[name] = rule
        for group in self.groups:
            reads_borrowed = borrowed.intersection([group.field] if group.field else group.members)
            (others if reads_borrowed else own).groups.append(group)
        return own, others
