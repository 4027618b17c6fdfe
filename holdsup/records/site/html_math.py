"""Rendering LaTeX formulas as MathML."""

import functools
from collections.abc import Callable
from html import escape

# A formula beyond these limits can overflow the converter's stack.
MAX_FORMULA_LENGTH = 10_000
MAX_BRACES = 500


def formula_html(latex: str, display: bool) -> str:
    """Return a formula as MathML or, where that cannot be done, as its source. `display` gives it its own line."""
    mathml = _to_mathml(latex, display)
    if mathml is None:
        return f'<code class="tex">{escape(latex)}</code>'
    if display:
        return f'<span class="formula" tabindex="0">{mathml}</span>'
    return mathml


def _to_mathml(latex: str, display: bool) -> str | None:
    from math_core import LatexError

    if len(latex) > MAX_FORMULA_LENGTH or latex.count("{") > MAX_BRACES:
        return None
    try:
        mathml = _converter()(latex, displaystyle=display)
    except LatexError:
        return None
    has_reference = " href=" in mathml  # it would link to a label that may not be there
    return None if has_reference else mathml


@functools.cache
def _converter() -> Callable[..., str]:
    from math_core import LatexToMathML

    return LatexToMathML(fancy_error=False).convert_with_local_state
