"""Entries, the log and inputs, as files and as plain typed values."""
