"""Counts tables in and out of files."""
