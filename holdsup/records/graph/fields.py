"""Items' front matter as the config's rules and patterns read it: with derived fields and defaults."""

import json
from collections.abc import Iterable

from holdsup.records.graph.database import PATH_IS_LISTED, Graph
from holdsup.records.graph.items import find_item
from holdsup.records.text.rule_checks import Fields, effective_fields


class FieldReader:
    """Works out items' fields, looking up each lender once."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._lenders: dict[str, Fields] = {}

    def written(self, paths: Iterable[str]) -> dict[str, Fields]:
        """Return the front matter in some files, by path."""
        listed = json.dumps(list(paths))
        rows = self.graph.rows(f"SELECT path, fields FROM items WHERE {PATH_IS_LISTED}", listed)
        return {path: json.loads(fields) for path, fields in rows}

    def effective(self, scheme: str, written: Fields) -> Fields:
        """Return front matter with all that its scheme adds to it."""
        return effective_fields(self.graph.config.schemes[scheme].rules, written, self._of_lender)

    def _of_lender(self, code: str) -> Fields:
        if code not in self._lenders:
            lender = find_item(self.graph, code)
            self._lenders[code] = lender.fields if lender else {}
        return self._lenders[code]
