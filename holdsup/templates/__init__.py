"""Pages, styles, scripts, starter items and the example record."""

from pathlib import Path

TEMPLATES = Path(__file__).parent
