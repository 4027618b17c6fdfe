"""Numbering the footnotes of a page, and listing them at its end."""


class Footnotes:
    """The footnotes of one page, numbered in the order in which the text first refers to them.

    Their anchors hold a colon, which no heading's anchor does. The letter case of a label does not count.
    """

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}  # by label, for those that the text refers to
        self._definitions: dict[str, str] = {}  # as HTML, by label

    def define(self, label: str, html: str) -> None:
        """Keep the content of a footnote for the list. If its label is defined twice, both are kept."""
        label = label.casefold()
        self._definitions[label] = self._definitions.get(label, "") + html

    def add_inline(self, html: str) -> str:
        """Keep a footnote that was written where it is referred to, and return its raised number."""
        label = f"]{len(self._definitions)}"  # no label that was typed holds a bracket
        self.define(label, f"<p>{html}</p>")
        return self.reference_html(label)

    def reference_html(self, label: str) -> str:
        """Return the raised number that links to a footnote. The footnote links back to the first of these."""
        label = label.casefold()
        is_first_reference = label not in self._numbers
        number = self._numbers.setdefault(label, len(self._numbers) + 1)
        anchor = f' id="at:{number}"' if is_first_reference else ""
        return f'<sup><a href="#fn:{number}"{anchor} aria-label="Footnote {number}">{number}</a></sup>'

    def list_html(self) -> str:
        """Return the list of footnotes, if there are any. Those that nothing refers to are still shown, last."""
        never_referred_to = [label for label in self._definitions if label not in self._numbers]
        labels = [*self._numbers, *never_referred_to]
        if not labels:
            return ""
        list_items = []
        for number, label in enumerate(labels, start=1):
            content = self._definitions.get(label, "")
            if label in self._numbers:
                content += f'<a href="#at:{number}" aria-label="Back to the text">↩</a>'
            list_items.append(f'<li id="fn:{number}">{content}</li>')
        return f'<ol class="footnotes">{"".join(list_items)}</ol>'
