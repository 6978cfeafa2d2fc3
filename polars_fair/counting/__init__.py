"""Rows to counts, in a plan that scans them once."""
