"""Small models trained on corpora of known exposure."""
