"""The methods that study attributes in place of relations: `probe` and `additivity`."""
