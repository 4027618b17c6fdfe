"""All that writes to a record."""
