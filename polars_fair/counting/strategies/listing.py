"""For an exact AUROC, list each group's scores. This holds them all in memory."""

import polars as pl

from polars_fair.formats.packed import FIRST_COMPLETE, to_binary
from polars_fair.lazy.arrays import Numbers, np

# The columns with binary arrays of the scores of those without the outcome, and of those with it.
SCORE_LISTS = ("negative_scores", "positive_scores")
# With clusters, the buckets of the same rows, one byte each.
BUCKET_LISTS = ("negative_buckets", "positive_buckets")


def list_columns(*, clustered: bool) -> tuple[str, ...]:
    """The columns that `listed` gives."""
    return (*SCORE_LISTS, *BUCKET_LISTS) if clustered else SCORE_LISTS


def listed(
    groups: Numbers, count: int, state: Numbers, scores: Numbers, buckets: Numbers | None
) -> tuple[Numbers, pl.DataFrame]:
    """Those of `count` groups that have a complete row in a batch, and their `list_columns`."""
    # A stable sort of narrow numbers is a radix sort.
    narrow = np.min_scalar_type(3 * count)
    kind = np.where(state < FIRST_COMPLETE, 2, state & 1).astype(narrow)
    label = kind * narrow.type(count) + groups.astype(narrow)
    order = np.argsort(label, kind="stable")
    starts = np.searchsorted(label[order], np.arange(2 * count + 1, dtype=narrow))
    columns: dict[str, pl.Series] = {}
    for names, values in ((SCORE_LISTS, scores), (BUCKET_LISTS, buckets)):
        if values is not None:
            lists = to_binary(values[order[: starts[-1]]], starts)
            columns |= {names[0]: lists[:count], names[1]: lists[count:]}
    present = np.flatnonzero(np.diff(starts).reshape(2, count).any(0))
    return present, pl.DataFrame(columns)[present]
