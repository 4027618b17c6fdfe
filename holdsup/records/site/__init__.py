"""The record as a static site, or as Markdown."""
