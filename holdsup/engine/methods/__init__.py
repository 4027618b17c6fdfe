"""The built-in methods. They compute results from configs, and know nothing of records."""
