"""Audit a Spark DataFrame: Spark reduces the rows, and Polars does everything after that.

Its three functions are public, and need the `spark` extra. The modules inside are internal.
"""

from polars_fair.spark.api import audit, counts, score_counts

__all__ = ["audit", "counts", "score_counts"]
