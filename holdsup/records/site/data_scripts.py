"""Writing data for the site's scripts. It is written as a script too, since a page opened from disk may not fetch."""

import json

_ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":"))


def data_script(name: str, data: object) -> dict[str, bytes]:
    """Return the file that `holdsup.load(name)` in site.js asks for, by its path."""
    script = f"holdsup.loaded({_ENCODER.encode(name)},{_ENCODER.encode(data)})\n"
    return {f"{name}.js": script.encode(errors="replace")}
