"""What the reading commands report, and the site shows."""
