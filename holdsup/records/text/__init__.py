"""What people write: the config, codes, front matter, Markdown, claims, checks and result files."""
