"""Conditions, their verdicts, reviews and promotion."""
