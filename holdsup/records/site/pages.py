"""A job as files, through the templates: ours, or a record's own in a sandbox."""

import gzip
import json
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from holdsup.errors import HoldsupError, first_line
from holdsup.files import read_text
from holdsup.metrics import Metric, format_number, format_values
from holdsup.records.checks.weighing import result_word
from holdsup.records.site import neighbourhood, searching, to_html, to_markdown, urls
from holdsup.records.site.jobs import Job, without_paths
from holdsup.records.site.links import ENDED, Links
from holdsup.records.site.output import Made
from holdsup.records.text import codes, items
from holdsup.records.text.citing import CitedItem, citation_matcher
from holdsup.records.text.config import EVIDENCE

WORDS_A_MINUTE = 200
TABLE_ROWS = 10
PLAIN_CSV_BYTES = 2**21  # a larger download is gzipped
# Fields that a page shows in a place of their own, or that only tools read.
SHOWN_ELSEWHERE = ("title", "status", "summary", "tags", "history", "promote_when", "checks", "number")


class Maker:
    def __init__(
        self, root: Path, site: dict[str, Any], templates: dict[str, Path], overridden: bool, ending: str
    ) -> None:
        self.root, self.site, self.templates, self.overridden, self.ending = root, site, templates, overridden, ending
        prefixes, self.remotes = site["config"]
        self.citing = citation_matcher(tuple(prefixes), tuple(self.remotes))
        self.as_html = ending == ".html"

    @cached_property
    def environment(self) -> jinja2.Environment:
        from jinja2.sandbox import ImmutableSandboxedEnvironment

        kind = ImmutableSandboxedEnvironment if self.overridden else jinja2.Environment  # the sandbox costs time
        loader = jinja2.FunctionLoader(
            lambda name: (read_text(self.templates[name]), name, None) if name in self.templates else None
        )
        environment = kind(
            loader=loader, autoescape=self.as_html, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
        )
        environment.globals |= {"site": self.site, "ENDED": ENDED, "listing": urls.listing, "result_word": result_word}
        environment.filters |= {
            "short": format_number,
            "seen": format_values,
            "metric": lambda m: str(Metric(**m)),
            "text": to_markdown.as_text,
            "address": to_markdown.address,
            "thousands": "{:,}".format,
            "label": lambda name: name.replace("_", " "),
        }
        return environment

    def make(self, job: Job, texts: list[Any]) -> Made:
        """`texts` are a search job's items."""
        if job.kind == "static":
            return Made({job.name: self.templates[job.name].read_bytes()}, {})
        if job.kind == "groups":
            return Made({f"{job.name}.js": searching.script("groups", job.context["groups"])}, {})
        if job.kind == "search":
            return Made(searching.group_files(job.context["group"], texts), {})
        context: dict[str, Any] = job.context | {"name": job.name}
        path = context["item"][4] if job.kind == "item" else ""
        cards, numbers = dict(context.get("cards", {})), context.get("numbers", ())
        links = Links(self.root, path, self.citing, self.remotes, cards, numbers, self.ending)
        context["inline"] = (
            to_html.Html(links).inline
            if self.as_html
            else lambda text: " ".join(to_markdown.rewritten(text, links).split())
        )
        context["figure"] = partial(self._figure, links)
        try:
            if job.kind == "item":
                context |= self._item(context, links)
            elif job.kind == "evidence":
                context["tables"] = [self._table(job.name, name, links) for name in context["entry"]["tables"]]
            page = self.environment.get_template(job.kind + self.ending).render(context)
        except jinja2.TemplateSyntaxError as error:
            raise HoldsupError(
                first_line(error), "Mend the template.", self.templates.get(error.name or ""), error.lineno
            ) from None
        except Exception as error:
            if not self.overridden or isinstance(error, HoldsupError):
                raise
            raise HoldsupError(
                f"a template failed on {job.name} ({first_line(error)})", "Mend it, in holdsup-templates/."
            ) from None
        return Made({job.name + self.ending: page.encode(errors="replace"), **links.files}, links.uses)

    def _figure(self, links: Links, entry: str, figure: dict[str, str]) -> str:
        data = (self.root / EVIDENCE / entry / figure["file"]).read_bytes()
        if self.as_html:
            return to_html.svg_uri(data)
        links.files[name := f"media/{entry}-{figure['file']}"] = data
        return name

    def _item(self, context: dict[str, Any], links: Links) -> dict[str, Any]:
        code, title, status, scheme, path, words, fields_json = context["item"]
        fields = json.loads(fields_json)
        links.cards[codes.normalise(code)] = (code, "")
        body = items.body_of(self.root / path) if fields or not context["problems"] else ""
        related: dict[str, list[Any]] = {}
        for relation, card in context["links"]:
            if relation != "cites":
                related.setdefault(relation, []).append(card)
        more = {
            "code": code,
            "title": title,
            "status": status,
            "scheme": scheme,
            "path": path,
            "minutes": max(1, round(words / WORDS_A_MINUTE)),
            "summary": items.as_text(fields.get("summary")),
            "related": related,
            "properties": list(_properties(fields, context["references"], related, links)),
            "history": list(map(_history_row, _listed(fields.get("history")))),
        }
        if not self.as_html:
            return more | {"body": to_markdown.rewritten(body, links, without_title=True)}
        levels = {claim[1]: claim[4] for claim in context["claims"]}

        def claim_cell(claim: str, column: str, html: Markup) -> str:
            attached = [each for each in context["evidence"] if each["claim"] == claim]
            return self._parts.claim_cell(claim, column, html, levels.get(claim, "unrated"), attached)

        writer = to_html.Html(links, code, claim_cell)
        more |= {"body": writer.body(body), "contents": writer.contents, "anchored": writer.claims}
        return more | {"graph": neighbourhood.layout(context["links"], context["backlinks"], context["evidence"])}

    @cached_property
    def _parts(self) -> Any:
        return self.environment.get_template("parts.html").module

    def _table(self, entry: str, name: str, links: Links) -> dict[str, Any]:
        import pandas as pd

        from holdsup.records.evidence.exporting import as_csv

        table = pd.read_parquet(self.root / EVIDENCE / entry / f"{name}.parquet").rename(columns=without_paths)
        for column in table.select_dtypes(exclude=["number", "bool", "datetime"]):
            if (text := table[column].astype("string")).str.contains(r"[/\\]").any():
                table[column] = text.map(without_paths, na_action="ignore")
        data, download = as_csv(table), f"data/{entry}-{name}.csv"
        if len(data) > PLAIN_CSV_BYTES:
            data, download = gzip.compress(data, 3, mtime=0), f"{download}.gz"
        links.files[download] = data
        numeric = [column in table.select_dtypes("number") for column in table]
        rows = [
            [
                ("" if pd.isna(cell) is True else format_number(cell) if number else str(cell)[:200], number)
                for cell, number in zip(row, numeric, strict=True)
            ]
            for row in table.head(TABLE_ROWS).itertuples(index=False)
        ]
        return {
            "name": name,
            "columns": list(zip(table.columns, numeric, strict=True)),
            "rows": rows,
            "total": len(table),
            "download": download,
        }


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _history_row(entry: Any) -> list[str]:
    fields = entry if isinstance(entry, dict) else {"note": entry}
    return [items.as_text(fields.get(key)) for key in ("version", "date", "note")]


def _properties(
    fields: dict[str, Any], references: list[str], related: dict[str, list[Any]], links: Links
) -> Iterator[tuple[str, list[tuple[str, str | None]]]]:
    """The fields that have no place of their own, each value with its link."""
    for name, value in fields.items():
        if name in references:  # only those that are no item of ours: remote, or dangling
            shown = [card[0] for card in related.get(name, ())]
            others = [
                v for v in items.as_list(value) if not any(c in v or links.cards.get(codes.normalise(v)) for c in shown)
            ]
            values = [(other, links.to_item(CitedItem(other)).url) for other in others]
        elif name not in SHOWN_ELSEWHERE:
            texts = [items.as_text(each) for each in _listed(value) if each]
            values = [(text, urls.identifier_url(name, text)) for text in texts]
        else:
            continue
        if values:
            yield name, values
