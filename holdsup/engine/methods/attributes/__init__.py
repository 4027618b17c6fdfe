"""Attributes in place of relations: linear probes, and the additivity of PMI."""
