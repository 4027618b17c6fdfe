"""Exact counts of terms and pairs in text and in token files."""
