"""The methods that relate LRE scores to counts: `correlate`, `regress` and `predict`."""
