"""Rendering LaTeX formulas as MathML."""

import functools
import re
from html import escape
from typing import TYPE_CHECKING

from holdsup.records.text.formulas import MAX_FORMULA_LENGTH

if TYPE_CHECKING:
    from math_core import LatexToMathML

MAX_BRACES = 500  # a formula with more, or a longer one, can overflow the converter's stack

# Commands of MathJax and of common packages that the converter lacks.
_MACROS = {
    "mbox": r"\text{#1}",
    "hbox": r"\text{#1}",
    "mathbbm": r"\mathbb{#1}",
    "mathds": r"\mathbb{#1}",
    "bold": r"\mathbf{#1}",
}
_TEXT_SYMBOLS = {r"\textbackslash": "∖", r"\textasciicircum": "ˆ", r"\textasciitilde": "∼"}
_SAME_ENVIRONMENTS = {"split": "aligned", "eqnarray": "align", "flalign": "align", "alignat": "align"}
_OTHER_ENVIRONMENT = re.compile(
    rf"\\(?P<edge>begin|end)\{{(?P<name>{'|'.join(_SAME_ENVIRONMENTS)})(?P<star>\*?)\}}(?:\{{[0-9]+\}})?"
)
_BEARS_ON_LATER_FORMULAS = re.compile(
    r"\\(?:begin\{(?:equation|align|gather|multline|eqnarray|flalign|alignat)\}|(?:re)?newcommand|def\b|Declare|label)"
)
_TEXT = re.compile(
    r"(?P<command>\\(?:text(?:rm|bf|it|sf|tt)?|[mh]box))\s*\{(?P<text>(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}"
)
_MATH_IN_TEXT = re.compile(r"(?<!\\)\$(.+?)(?<!\\)\$|\\\((.+?)\\\)", re.DOTALL)
_ONLY_FOR_LAYOUT = re.compile(
    r"\\(?:tiny|small|normalsize|large|Large|LARGE|huge|Huge|(?:script|footnote)size)\b|\\rule\{0\w*\}\{[^{}]*\}"
)
_TAG_WITH_MATH = re.compile(r"\\tag(?P<star>\*?)\s*\{(?P<text>[^{}]*[$\\][^{}]*)\}")
_TAG_OR_LABEL = re.compile(r"\\(?:tag\*?|label)\s*\{[^{}]*\}")
_NUMBERED_ENVIRONMENT = re.compile(r"\\begin\{(?:equation|align|gather|multline)\*?\}")
_REFERENCE = re.compile(r'<a href="#(?P<label>[^"]*)">(?P<number>[^<]*)</a>')


class FormulaRenderer:
    """Renders the formulas of one page. Equations are numbered, and commands stay defined, from one to the next."""

    def __init__(self) -> None:
        self._own_converter: LatexToMathML | None = None  # few pages need one

    def html(self, latex: str, display: bool) -> str:
        """Return a formula as MathML or, where that cannot be done, as its source. `display` gives it its own line."""
        mathml = self._to_mathml(latex, display)
        if mathml is None:
            return f'<code class="tex">{escape(latex)}</code>'
        if display:
            return f'<span class="formula" tabindex="0">{mathml}</span>'
        return mathml

    def _to_mathml(self, latex: str, display: bool) -> str | None:
        if len(latex) > MAX_FORMULA_LENGTH or latex.count("{") > MAX_BRACES:
            return None
        if self._own_converter is None and _BEARS_ON_LATER_FORMULAS.search(latex):
            self._own_converter = _new_converter(keeps_definitions=True)
        if display and "\\\\" in latex and "\\begin" not in latex and "\\substack" not in latex:
            environment = "aligned" if "&" in latex else "gathered"  # or the converter would drop the line breaks
            latex = _inside(environment, latex)
        # A conversion that fails still counts its equations, so the page's own converter gets only one try.
        mathml = None if self._own_converter else self._convert(latex, display)
        mathml = mathml or self._convert(_respelled(latex), display)
        if mathml and ("\\label" in latex or "ref" in latex):  # ids could clash with the page's, or be missing
            mathml = _REFERENCE.sub(lambda match: match["number"].replace("??", match["label"]), mathml)
            return re.sub(r'(<m\w+[^<>]*) id="[^"]*"', r"\1", mathml)
        return mathml

    def _convert(self, latex: str, display: bool) -> str | None:
        from math_core import LatexError

        try:
            if self._own_converter:
                return self._own_converter.convert_with_global_state(latex, displaystyle=display)
            return _shared_converter().convert_with_local_state(latex, displaystyle=display)
        except LatexError:
            return None


def _respelled(latex: str) -> str:
    """Write what MathJax takes in a way that the converter takes too."""
    latex = _ONLY_FOR_LAYOUT.sub("", latex)
    for command, symbol in _TEXT_SYMBOLS.items():
        latex = latex.replace(command, symbol)
    latex = _TAG_WITH_MATH.sub(_tag_as_text, latex)
    latex = _TEXT.sub(_without_math_in_text, latex)
    latex = _OTHER_ENVIRONMENT.sub(lambda m: rf"\{m['edge']}{{{_SAME_ENVIRONMENTS[m['name']]}{m['star']}}}", latex)
    tags = _TAG_OR_LABEL.findall(latex)
    if tags and not _NUMBERED_ENVIRONMENT.search(latex):
        if len(tags) > 1 and "\\begin{aligned}" in latex:
            return latex.replace("{aligned}", "{align*}")
        return rf"\begin{{equation*}}{_TAG_OR_LABEL.sub('', latex)}{''.join(tags)}\end{{equation*}}"
    return latex


def _tag_as_text(tag: re.Match[str]) -> str:
    text = tag["text"] if tag["star"] else f"({tag['text']})"
    return rf"\qquad\text{{{text}}}\nonumber "


def _without_math_in_text(match: re.Match[str]) -> str:
    r"""Turn `\text{if $x$ is}` into `\text{if }{x}\text{ is}`, and escape what is special only outside text."""
    pieces = _MATH_IN_TEXT.split(match["text"])
    parts = []
    for index, piece in enumerate(pieces):
        if not piece:
            continue
        is_text = index % 3 == 0
        escaped = re.sub(r"(?<!\\)[_&#]", r"\\\g<0>", piece)
        parts.append(f"{match['command']}{{{escaped}}}" if is_text else f"{{{piece}}}")
    return f"{{{''.join(parts)}}}"


def _inside(environment: str, latex: str) -> str:
    return f"\\begin{{{environment}}}{latex}\n\\end{{{environment}}}"


def _new_converter(keeps_definitions: bool = False) -> "LatexToMathML":
    from math_core import LatexToMathML

    return LatexToMathML(
        macros=_MACROS, fancy_error=False, allow_unreliable_rendering=True, global_group=keeps_definitions
    )


_shared_converter = functools.cache(_new_converter)
