"""What counts and LRE scores say about each other."""
