"""The plots of a model's performance, and of the subgroups that it serves worst."""

from collections.abc import Iterator, Sequence

import polars as pl

from polars_fair.display import tidy
from polars_fair.display.measures import CALIBRATED, measure_titles
from polars_fair.errors import InputError, fixed_by, quoted
from polars_fair.formats.results import PERFORMANCE_COLUMNS, SUBGROUP_COLUMNS
from polars_fair.lazy.collecting import collect, lazy
from polars_fair.metrics import RATES
from polars_fair.plots.forest import Axis, forests
from polars_fair.plots.groups import FITTED_SHARE
from polars_fair.plots.style import Chart, Spec, batches, chart
from polars_fair.scores.performance import resolve_validation

_USUAL = ("sensitivity", "specificity", "ppv", "auroc", "observed_expected", "calibration_slope")
_SIDE_BY_SIDE = 3
_TITLES = {rate.name: rate.plain_title for rate in RATES}
_SIDES = {"The subgroup": "value", "Everyone else": "rest"}


def performance(
    frame: pl.DataFrame | pl.LazyFrame, *, measures: str | Sequence[str] | None = None
) -> Chart:
    """From the result of `performance`, the whole cohort's and each group's measures.

    Each measure has its own scale, and each model a colour. On a measure of calibration, a dashed
    line marks the value that a model would have if its risks were right.

    Args:
        measures: The measures to draw. By default sensitivity, specificity, ppv, auroc,
            observed_expected and calibration_slope, or all of a table that has none of those.

    Examples:
        >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "p": [1, 1, 0, 0], "g": ["a", "a", "b", "b"]})
        >>> table = df.fair.performance(y_true="y", y_pred="p", sensitive="g")
        >>> chart = table.fair.plot.performance(measures=["sensitivity", "specificity"])
    """
    tidy.require(frame, ["group", "measure", "value"], "performance()")
    table = _only(collect(lazy(frame)), measures)
    # A measure that needs no threshold has a null one, which is not a step of a sweep.
    is_sweep = "threshold" in table and tidy.is_sweep(table.drop_nulls("threshold"))
    rows = tidy.tidy(table.drop("threshold", strict=False), PERFORMANCE_COLUMNS).with_columns(
        column=measure_titles(table, with_threshold=is_sweep),
        is_cohort=table["attribute"].is_null(),
    )
    tidy.refuse_repeats(rows, "group", "column")
    named = pl.concat_list(pl.col("attribute") + ":", tidy.shown(pl.col("group")))
    limits = (pl.col(end) if end in rows else pl.lit(None).alias(end) for end in ("low", "high"))
    points = rows.select(
        *("stratum", "series", "column", "value"),
        *(pl.when(end.cast(pl.Float64).is_finite()).then(end.cast(pl.Float64)) for end in limits),
        label=pl.when("is_cohort").then(pl.concat_list("group")).otherwise(named),
        reference=pl.col("measure").cast(pl.String).replace_strict(CALIBRATED, default=None),
        reach="value",
    )
    series, axis = tidy.distinct(points["series"]), Axis(None, from_zero=False)

    def panels() -> Iterator[Spec]:
        for (stratum,), block in points.group_by("stratum", maintain_order=True):
            for together in batches(tidy.distinct(block["column"]), _SIDE_BY_SIDE):
                drawn = block.filter(pl.col("column").is_in(together))
                yield from forests(drawn, stratum, "", axis, series)

    return chart(panels())


def _only(table: pl.DataFrame, measures: str | Sequence[str] | None) -> pl.DataFrame:
    """The rows of the measures to draw, in their order."""
    present = tidy.distinct(table["measure"])
    names = resolve_validation(measures, None).measures or [n for n in _USUAL if n in present]
    if present and not {*names} <= {*present}:
        raise fixed_by("measures", f"This table has only {quoted(present)}. Choose from those in")
    return pl.concat(table.filter(measure=name) for name in names) if names else table


def subgroups(frame: pl.DataFrame | pl.LazyFrame) -> Chart:
    """From the result of `find_subgroups`, each subgroup's rate beside everyone else's.

    Each rate, stratum and model is a panel, with the strongest finding at the top.

    Examples:
        >>> patients = polars_fair.datasets.glaucoma()  # synthetic
        >>> found = patients.fair.find_subgroups(
        ...     y_true="surgery", y_score="risk_b", threshold=0.2, sensitive=["race", "sex"]
        ... )
        >>> chart = found.fair.plot.subgroups()
    """
    tidy.require(frame, ["rate", "group", "value", "rest"], "find_subgroups()")
    table = tidy.tidy(frame, SUBGROUP_COLUMNS)
    if table.is_empty():
        raise InputError("This table lists no subgroup, so there is nothing to plot.")
    tidy.refuse_repeats(table, "rate", "group")
    # The parts of an intersection's label are already quoted where they need it.
    label = pl.concat_list(pl.col("attribute") + ":", tidy.shown(pl.col("group"), r"^\s*$"))
    note = "Everyone else leaves out the subgroups above."

    def panels() -> Iterator[Spec]:
        for (stratum, model, rate), rows in table.group_by(
            "stratum", "series", "rate", maintain_order=True
        ):
            points = pl.concat(
                rows.select(label=label, series=pl.lit(side), value=name)
                for side, name in _SIDES.items()
            ).with_columns(column=pl.lit(""), low=None, high=None, reach=pl.col("value").max())
            title = tidy.joined(_TITLES.get(rate, rate), stratum, model)
            subtitle = note if rows.height > 1 else ""
            yield from forests(points, title, subtitle, FITTED_SHARE, [*_SIDES])

    return chart(panels())
