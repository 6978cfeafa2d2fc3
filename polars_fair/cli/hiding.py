"""Which numbers `--min-count` leaves blank, in a command that must not merge groups."""

from collections.abc import Mapping, Sequence
from math import inf

import polars as pl

from polars_fair.cli.command import Arguments, exact_labels
from polars_fair.formats.opening import open_counts, open_scores
from polars_fair.formats.scores import SCORES
from polars_fair.formats.stored import Collected
from polars_fair.privacy.hidden import HiddenMarks
from polars_fair.scores.thresholds import counts_at


def hidden_in(
    counts: Collected,
    result: pl.DataFrame,
    arguments: Arguments,
    *,
    across: str | None = None,
    pooled_over: Sequence[str] = (),
    same_score: Mapping[str, str] | None = None,
) -> HiddenMarks:
    """Mark the counts behind a result that must be hidden, in the strata that the result keeps.

    `across` is a stratum that the result lacks, though it rests on each of its values separately.
    The other keyword arguments are described in `Disclosure`.
    """
    # This needs NumPy, which most commands can start without.
    from polars_fair.privacy.hiding import Disclosure, hide, with_patients

    keys, exact = result.columns[: result.columns.index("attribute")], exact_labels(arguments)
    kept = [name for name in counts.strata if name in (*keys, across)]
    if counts.kind is SCORES:
        table = counts_at(open_scores(counts, kept, exact_labels=exact), inf)
    else:
        table = open_counts(counts, kept, needs_outcomes=False, exact_labels=exact)
    against_rest = arguments.get("versus") == "rest"
    disclosure = Disclosure(
        arguments["min_count"], kept, against_rest, pooled_over, same_score or {}
    )
    return hide(with_patients(table), disclosure)
