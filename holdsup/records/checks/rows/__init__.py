"""Checks over rows: those of a table, or the attached entries pooled."""
