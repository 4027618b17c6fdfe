"""Counts asked of an infini-gram index: one that a server holds, or one in a folder."""
