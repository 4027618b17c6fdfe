"""Reading text and token files as units, in the order of training."""
