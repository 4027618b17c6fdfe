"""The SQLite record graph: a cache of the text files, brought up to date before each use."""
