"""Runs the command, for `python -m holdsup`."""

from holdsup.cli import main

main()
