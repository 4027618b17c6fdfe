"""Staleness, the values of clauses, and verdicts. Nothing here writes."""
