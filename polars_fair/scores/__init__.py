"""Rows with scores to calibration and discrimination."""
