"""Intervals and tests, as expressions."""
