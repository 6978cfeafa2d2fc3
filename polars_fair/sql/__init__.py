"""Count inside a database: one query makes the totals, and Polars does everything after that.

Its four functions are public, and need the `sql` extra. The modules inside are internal.
"""

from polars_fair.sql.api import audit, counts, query, score_counts

__all__ = ["audit", "counts", "query", "score_counts"]
