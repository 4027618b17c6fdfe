"""Evidence: entries that never change, the log of acts on them, and whether they still stand."""
