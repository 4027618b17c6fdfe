"""The SQLite index of the items and the evidence."""
