"""Counts to results: rates, pairs, comparisons and checks."""
