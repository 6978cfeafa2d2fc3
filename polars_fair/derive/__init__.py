"""Expressions that derive groups and periods from the raw columns of an extract."""
