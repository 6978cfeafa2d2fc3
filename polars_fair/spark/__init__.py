"""Audit a Spark DataFrame: Spark reduces the rows, and Polars does everything after that.

`counts` and `audit` are public, and need the `spark` extra. The modules inside are internal.
"""

from polars_fair.spark.api import audit, counts

__all__ = ["audit", "counts"]
