"""Credentials: finding them, and masking them in all that is stored or shown."""
