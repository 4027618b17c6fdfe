"""Looking up papers by their arXiv id or their DOI."""

from holdsup.records.graph.database import Graph
from holdsup.records.graph.items import Item, items_where
from holdsup.records.text.identifiers import IDENTIFYING_FIELDS, Identifier, read_identifier
from holdsup.records.text.items import as_list


def find_papers(graph: Graph, identifier: Identifier) -> list[Item]:
    """List the items that have an arXiv id or a DOI, however it is written there and in whichever field."""
    has_any = " OR ".join(f"""fields LIKE '%"{field}":%'""" for field in IDENTIFYING_FIELDS)
    papers = []
    for item in items_where(graph, has_any):
        fields = item.fields
        written = [read_identifier(text) for field in IDENTIFYING_FIELDS for text in as_list(fields.get(field))]
        if any(each and each.key == identifier.key for each in written):
            papers.append(item)
    return papers
