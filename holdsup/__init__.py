"""Run experiments, file them as evidence in a research record, and see which theories hold up."""

__version__ = "0.3.0"
