"""The folder that goes on a traced script's PYTHONPATH. Nothing else may be put here."""
