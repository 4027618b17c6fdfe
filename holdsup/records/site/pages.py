"""The unit of the site. A page is rendered from its context alone, so an unchanged context means unchanged files."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from holdsup.records.site import urls
from holdsup.records.site.contexts import Context, ListingContext, Row


class Page(NamedTuple):
    """A page, or another file or set of files that is written as one."""

    name: str  # of its file; only a static file's has the ending
    context: Context


def paginate(
    name_parts: Sequence[str], rows: list[Row], rows_per_page: int, make_context: Callable[..., ListingContext[Row]]
) -> Iterator[Page]:
    """Yield the pages of a list, which has one even if it is empty.

    `make_context` is called for each page with the fields of `ListingContext`.
    """
    page_count = max(1, math.ceil(len(rows) / rows_per_page))
    names = [urls.listing_name(*name_parts, page=index) for index in range(page_count)]
    for index, name in enumerate(names):
        start = index * rows_per_page
        yield Page(
            name, make_context(rows=rows[start : start + rows_per_page], total=len(rows), pages=names, page=index)
        )
