"""Finding the item that an act is about. A number can pass to another item, so the title decides."""

from holdsup.records.evidence.ledger import Owner, Target
from holdsup.records.evidence.log import Act, ItemIdentity
from holdsup.records.graph.naming import ItemNames, scheme_of
from holdsup.records.text.codes import split_target
from holdsup.records.text.spelling import differ_by_one_slip

PUNCTUATION = ",.;:!?'\"‘’“”()*_`"


class OwnerFinder:
    """Finds the owner of each act. Many acts name one item, so the answer is kept."""

    def __init__(self, names: ItemNames) -> None:
        self._names = names
        self._owners: dict[tuple[str, ...], Owner] = {}

    def __call__(self, act: Act) -> Owner:
        """Return the item or the claim that an act is about today."""
        identity = act.get("item")
        key = (act["target"], identity["title"], *identity["namesakes"]) if identity else (act["target"],)
        if key not in self._owners:
            self._owners[key] = self._find(act["target"], identity)
        return self._owners[key]

    def _find(self, stored_target: str, identity: ItemIdentity | None) -> Owner:
        names = self._names
        code, claim = split_target(stored_target)
        holder = names.holder_of(code)
        by_code = Target(names.current_code(code), claim)
        if identity is None:
            return Owner(by_code, in_doubt=holder is None)
        title = identity["title"]
        holders_title = names.title_of(holder) if holder else None
        if holders_title is not None and names.plain_title(holders_title) == names.plain_title(title):
            return Owner(by_code, in_doubt=False)
        heirs = [other for other in new_namesakes(names, identity) if scheme_of(other) == scheme_of(by_code.code)]
        if len(heirs) == 1:
            return Owner(Target(heirs[0], claim), in_doubt=False)
        is_retyped = holders_title is not None and is_retyping(names, holders_title, title)
        return Owner(by_code, in_doubt=bool(heirs) or not is_retyped)


def new_namesakes(names: ItemNames, identity: ItemIdentity) -> list[str]:
    """List the items that have the title in an identity, and are not known to be other items."""
    known_others = set(map(names.current_code, identity["namesakes"]))
    return [code for code in names.titled(identity["title"]) if code not in known_others]


def is_retyping(names: ItemNames, first_title: str, second_title: str) -> bool:
    """Say whether two titles differ by no more than punctuation, and one slip in one word."""
    return differ_by_one_slip(_words(names.plain_title(first_title)), _words(names.plain_title(second_title)))


def _words(title: str) -> list[str]:
    return [word.strip(PUNCTUATION) for word in title.split()]
