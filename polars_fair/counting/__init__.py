"""Rows to counts: the arguments, the labels and the one-scan plan."""
