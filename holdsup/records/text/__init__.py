"""What people write: codes, front matter, Markdown, citations and claim tables."""
