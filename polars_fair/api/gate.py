"""The functions that hold gaps to a tolerance."""

from collections.abc import Mapping, Sequence

import polars as pl

from polars_fair.errors import FairnessError
from polars_fair.formats.comparison import is_comparison
from polars_fair.formats.stored import AnyStored, recognise
from polars_fair.formats.text import printable
from polars_fair.gate.check import checked
from polars_fair.gate.enforce import allowed_verdicts, objections
from polars_fair.lazy.collecting import Frame, collect, collect_if_eager, lazy
from polars_fair.options import Bounding, documented
from polars_fair.options.tables import Checking, Comparing
from polars_fair.options.values import Adjust, Allowed, Groups, Tolerance, Versus


@documented
def check(
    frame: Frame,
    *,
    tolerance: Tolerance | None = None,
    at_least: Mapping[str, float] | None = None,
    at_most: Mapping[str, float] | None = None,
    confidence: float | None = 0.95,
    max_excluded: float | None = None,
    by: str | Sequence[str] | None = None,
    versus: Versus = "pairs",
    groups: Groups | None = None,
    metrics: str | Sequence[str] | None = None,
    parts: bool = False,
    ratios: bool = False,
    adjust: Adjust | None = None,
    simultaneous: bool = False,
    standardize: str | Sequence[str] | None = None,
    exact_labels: bool = False,
) -> Frame:
    """From a counts table, a score table or a comparison, a `verdict` for each pair and metric.

    It is "pass" if the gap is clearly within the tolerance, "fail" if it is clearly beyond, and
    otherwise "inconclusive". A null gap is "undefined". So is one that cannot be trusted: that of
    a model no better than chance, or of a group with over a tenth of its rows excluded.

    On a counts table, `at_least` and `at_most` add a row for each group and limit, with the rate in
    `metric` and the limit in `tolerance`. An inconclusive row's `sample_multiple` says how many
    times as many patients would settle it, four times in five.

    Args:
        confidence: If every true gap is within the tolerance, the chance that no row fails. With
            None, each value decides, and small groups fail or pass by chance.
        by: Of a table's strata, those to keep; the others are pooled. By default all are kept.
        metrics: By default those that `tolerance` names, or else the usual four. On a score table,
            "auroc_gap", which is the default there, or "calibration_gap".
        parts: As in `compare`, and of no effect on a verdict. Nor are `ratios` and `adjust`.
        ratios: See `parts`.
        adjust: See `parts`.
        simultaneous: Not needed: a gate always allows for the number of its gaps.
        ...

    Examples:
        >>> patients = polars_fair.datasets.glaucoma()  # synthetic
        >>> counts = patients.fair.counts(
        ...     y_true="surgery", y_score="risk_b", threshold=0.2, sensitive="race"
        ... )
        >>> result = counts.fair.check(tolerance={"equalized_odds": 0.1}, versus="largest")
        >>> result.select("group_1", "group_2", "verdict")
        shape: (4, 3)
        ┌──────────┬─────────┬─────────┐
        │ group_1  ┆ group_2 ┆ verdict │
        │ ---      ┆ ---     ┆ ---     │
        │ str      ┆ str     ┆ str     │
        ╞══════════╪═════════╪═════════╡
        │ Asian    ┆ White   ┆ pass    │
        │ Black    ┆ White   ┆ fail    │
        │ Hispanic ┆ White   ┆ pass    │
        │ null     ┆ White   ┆ pass    │
        └──────────┴─────────┴─────────┘
    """
    plan = checked(
        _recognised(frame), by, Comparing.of(locals()), Checking.of(locals()), Bounding.of(locals())
    )
    return collect_if_eager(frame, plan)


@documented
def enforce(
    frame: pl.DataFrame | pl.LazyFrame,
    *,
    tolerance: Tolerance | None = None,
    at_least: Mapping[str, float] | None = None,
    at_most: Mapping[str, float] | None = None,
    allow: Allowed | Sequence[Allowed] = (),
    confidence: float | None = 0.95,
    max_excluded: float | None = None,
    by: str | Sequence[str] | None = None,
    versus: Versus = "pairs",
    groups: Groups | None = None,
    metrics: str | Sequence[str] | None = None,
    parts: bool = False,
    ratios: bool = False,
    adjust: Adjust | None = None,
    simultaneous: bool = False,
    standardize: str | Sequence[str] | None = None,
    exact_labels: bool = False,
) -> pl.DataFrame:
    """Run `check`, and raise `FairnessError` unless every row passes. Returns the check's table.

    Whatever is allowed, these never pass: an empty table, an attribute whose rows for a model are
    all undefined, a model no better than chance, and a group with too many rows excluded.

    Args:
        confidence: If every true gap is within the tolerance, the chance that no row fails. With
            None, each value decides, and small groups fail or pass by chance.
        by: Of a table's strata, those to keep; the others are pooled. By default all are kept.
        metrics: By default those that `tolerance` names, or else the usual four. On a score table,
            "auroc_gap", which is the default there, or "calibration_gap".
        parts: As in `compare`, and of no effect on a verdict. Nor are `ratios` and `adjust`.
        ratios: See `parts`.
        adjust: See `parts`.
        simultaneous: Not needed: a gate always allows for the number of its gaps.
        ...

    Examples:
        >>> patients = polars_fair.datasets.glaucoma()  # synthetic
        >>> counts = patients.fair.counts(
        ...     y_true="surgery", y_score="risk_b", threshold=20, sensitive="sex"
        ... )
        >>> counts.fair.enforce(tolerance={"independence": 0.1})  # doctest: +ELLIPSIS
        Traceback (most recent call last):
        polars_fair.errors.FairnessError: 1 of 1 checks did not pass (1 undefined):
        ...
        Nothing can pass for threshold 20.0: the model flags nobody. Is the threshold on ...
    """
    allowed = allowed_verdicts(allow)
    table = collect(
        checked(
            _recognised(frame),
            by,
            Comparing.of(locals()),
            Checking.of(locals()),
            Bounding.of(locals()),
        )
    )
    if lines := objections(table, allowed):
        raise FairnessError("\n".join(map(printable, lines)), table)
    return table


def _recognised(frame: pl.DataFrame | pl.LazyFrame) -> AnyStored | pl.LazyFrame:
    """Recognise a counts or score table. A comparison is returned as a LazyFrame."""
    return frame.lazy() if is_comparison(lazy(frame).collect_schema()) else recognise(frame)
