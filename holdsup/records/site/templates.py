"""Finding the site's templates: ours, and those of the record that replace them."""

from pathlib import Path
from typing import NamedTuple

from holdsup.errors import HoldsupError
from holdsup.files import walk_files
from holdsup.templates import TEMPLATES

OVERRIDES_FOLDER = "holdsup-templates"


class SiteTemplates(NamedTuple):
    """The templates that a site is rendered with."""

    paths: dict[str, Path]  # by name
    has_overrides: bool  # some are the record's own


def list_overrides(root: Path) -> list[Path]:
    """List the record's own templates."""
    folder = root / OVERRIDES_FOLDER
    return list(walk_files(folder)) if folder.is_dir() else []


def find_templates(root: Path) -> SiteTemplates:
    """Find every template. Ours can always be had as `holdsup/NAME`, so that an override can extend one."""
    ours = {path.name: path for path in walk_files(TEMPLATES / "site")}
    paths = ours | {f"holdsup/{name}": path for name, path in ours.items()}
    folder = root / OVERRIDES_FOLDER
    overrides = list_overrides(root)
    for path in overrides:
        if not path.resolve().is_relative_to(folder):
            raise HoldsupError("this is a link to a file elsewhere", "Put the template itself here.", path)
        paths[path.relative_to(folder).as_posix()] = path
    return SiteTemplates(paths, has_overrides=bool(overrides))
