"""A verdict table, which `check` gives: one row for each pair of groups and metric, and for
each group and limit on its own rate.

Its keys are those of a comparison, and `metric`. Its rows do not add up.
"""

from collections.abc import Container

from polars_fair.formats import model_states as states
from polars_fair.formats.comparison import GATE_CAUSE

# From the most pressing to the least.
FAIL, INCONCLUSIVE, UNDEFINED, PASS = VERDICTS = ("fail", "inconclusive", "undefined", "pass")

# On an inconclusive row: how many times as many patients would settle it.
SAMPLE_MULTIPLE = "sample_multiple"
# The columns after those of the pair. `low` and `high` are there only if the gate had intervals.
VERDICT_COLUMNS = (
    "metric",
    "value",
    "low",
    "high",
    "tolerance",
    "verdict",
    "note",
    GATE_CAUSE,
    SAMPLE_MULTIPLE,
)
# A check with `at_least` or `at_most` ends with this column, which holds that argument's name in
# the row of a group's own rate. Such a row has the limit in `tolerance`, and no `group_2`.
BOUND = "bound"

# `gate_cause` holds a model's state, or one of these.
EXCLUDED, CASE_MIX, MERGED = "excluded", "case_mix", "pooled"
# A row with one of these causes stops a program, whatever is allowed.
NEVER_ALLOWED = (*states.BROKEN, EXCLUDED)


def is_verdict_table(columns: Container[str]) -> bool:
    """Whether a table of pairs is the result of `check`, and not a comparison."""
    return "verdict" in columns
