"""Rendering a note's tables. A claim table gets an anchor for each claim, and its evidence beside it."""

from collections.abc import Callable

from markupsafe import Markup

from holdsup.records.text.claims import COLUMNS, ESSENTIAL_COLUMNS
from holdsup.records.text.codes import claim_id
from holdsup.records.text.events import Event, plain_text, take_content

ClaimCell = Callable[[str, str, Markup], str]  # given the claim's id, the column's name and the cell's HTML
CellEvents = list[Event]

_STYLED_ALIGNMENTS = ("right", "center")


def table_html(
    alignments: tuple[str, ...],
    content: list[Event],
    render: Callable[[CellEvents], str],
    claim_cell: ClaimCell | None,
    anchored_claims: set[str],
) -> str:
    """Return a table as HTML. Give `claim_cell` where it may hold claims; their ids are added to `anchored_claims`."""
    header, *body = _split_into_cells(content)
    columns = [plain_text(cell).strip().casefold() for cell in header]
    if claim_cell and ESSENTIAL_COLUMNS.issubset(columns):
        table_tag = '<table class="claims">'
        classes = [_class_if_styled(column, COLUMNS) for column in columns]
    else:
        claim_cell = None
        table_tag = "<table>"
        classes = [_class_if_styled(alignment.lower(), _STYLED_ALIGNMENTS) for alignment in alignments]

    header_html = _cells_html("th", list(map(render, header)), [f' scope="col"{class_}' for class_ in classes])
    rows_html = []
    for row in body:
        cells = list(map(render, row))
        row_tag = "<tr>"
        if claim_cell:
            claim = claim_id(plain_text(row[columns.index("id")]))
            if claim and claim not in anchored_claims:
                anchored_claims.add(claim)
                row_tag = f'<tr id="{claim}">'
                named_cells = zip(columns, cells, strict=True)
                cells = [claim_cell(claim, column, Markup(cell)) for column, cell in named_cells]
        rows_html.append(f"{row_tag}{_cells_html('td', cells, classes)}</tr>\n")
    table = f"{table_tag}<thead><tr>{header_html}</tr></thead><tbody>{''.join(rows_html)}</tbody></table>"
    return f'<div class="scroll" tabindex="0">{table}</div>\n'


def _split_into_cells(table_content: list[Event]) -> list[list[CellEvents]]:
    """Return the events of each cell of each row, with the header first."""
    rows: list[list[CellEvents]] = []
    remaining = iter(table_content)
    for kind, _, _, _ in remaining:
        if kind in ("+TableHead", "+TableRow"):
            rows.append([])
        elif kind == "+TableCell":
            rows[-1].append(take_content(remaining, "TableCell"))
    return rows


def _cells_html(tag: str, cells: list[str], column_attributes: list[str]) -> str:
    pairs = zip(cells, column_attributes, strict=True)
    return "".join(f"<{tag}{attributes}>{cell}</{tag}>" for cell, attributes in pairs)


def _class_if_styled(name: str, styled_names: tuple[str, ...]) -> str:
    return f' class="{name}"' if name in styled_names else ""
