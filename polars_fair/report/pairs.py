"""Test each pair of groups, and give each of its gaps a standing."""

from dataclasses import replace

import polars as pl

from polars_fair.comparing.comparison import CompareRequest, compared, opened_for
from polars_fair.display import tidy
from polars_fair.formats.comparison import COMPARISON_COLUMNS, GATE_MODEL
from polars_fair.formats.opening import open_counts
from polars_fair.formats.stored import Collected
from polars_fair.lazy.collecting import collect
from polars_fair.metrics import PREVALENCE, Metric, Rate
from polars_fair.privacy.hidden import HiddenMarks, blank, rate_is_hidden
from polars_fair.report import protection
from polars_fair.report.options import ReportOptions
from polars_fair.report.protection import BLOCK_AND_SERIES
from polars_fair.report.ranking import with_ranks
from polars_fair.report.standings import LOST, fails_for_exclusion, with_rank, with_standing

_SIDES = ("_1", "_2")


def compared_groups(
    in_all_strata: Collected,
    counts: Collected,
    groups: pl.DataFrame,
    hidden: HiddenMarks,
    checks: pl.DataFrame | None,
    alpha: float,
    options: ReportOptions,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The `differences` and `pairs` of `ReportTables`.

    Each rate is tested by itself, and the p-values of all those tests are corrected together.

    Args:
        in_all_strata: The counts before the periods and the case mix are added up.
        counts: The counts after that.
        groups: Each group's rates.
        hidden: What is hidden of each group.
        checks: The verdicts, if there are any.
        alpha: A difference is clear if its corrected p-value is below this.
        options: The report's options.
    """
    table, comparison = open_counts(counts, exact_labels=True), options.comparison
    rates, crude = comparison.rates, rate_by_rate(options.crude)
    kinds = [(r.name + suffix) for r in rates for suffix in ("", "_hits", "_rows")]
    extras = ["mirror", *(name + side for name in (*kinds, PREVALENCE.name) for side in _SIDES)]
    tested = collect(compared(table, crude, *extras), "in-memory")
    tested = tidy.named_pairs(tidy.tidy(tested, [*crude.columns, *extras]))
    tested = tested.with_columns(against_rest=comparison.pairing.mode == "rest")
    clear = {rate: (pl.col(f"on_{rate.name}_p") < alpha).fill_null(False) for rate in rates}
    differences = with_ranks(
        pl.concat(_difference(tested, rate, is_clear) for rate, is_clear in clear.items()), groups
    )
    blanked = []
    for rate in rates:
        rows = protection.blanked_differences(differences.filter(rate=rate.name), hidden, rate)
        blanked.append(_with_rough(rows, groups, rate, hidden))
    if comparison.mix:
        table = opened_for(in_all_strata, counts.strata, comparison)
        tested = collect(compared(table, rate_by_rate(comparison)), "in-memory")
    by_rate = tested.select(is_clear.alias(rate.name) for rate, is_clear in clear.items())
    result = collect(compared(table, comparison), "in-memory")
    return pl.concat(blanked), _pairs(result, by_rate, checks, hidden, options)


def rate_by_rate(comparison: CompareRequest) -> CompareRequest:
    """A comparison with a metric `on_<rate>` for each of its rates."""
    metrics = tuple(Metric(f"on_{rate.name}", "", (rate,)) for rate in comparison.rates)
    options = replace(comparison.options, parts=True, ratios=False, simultaneous=False)
    return replace(comparison, metrics=metrics, options=options)


def _pairs(
    result: pl.DataFrame,
    clear: pl.DataFrame,
    checks: pl.DataFrame | None,
    hidden: HiddenMarks,
    options: ReportOptions,
) -> pl.DataFrame:
    """A comparison, with a row for each pair and metric.

    Args:
        result: The comparison, with a row for each pair.
        clear: For each of those rows, a Boolean column for each rate: whether it clearly differs.
        checks: The verdicts, if there are any. Each metric's are in the order of the pairs.
        hidden: What is hidden of each group.
        options: The report's options.
    """
    wide, stacked = tidy.named_pairs(tidy.tidy(result, COMPARISON_COLUMNS)), []
    marks = hidden.of_pairs(wide)
    for metric in options.comparison.metrics:
        rows = wide.with_columns(
            clear.select(clear=pl.any_horizontal(rate.name for rate in metric.parts))["clear"],
            **tidy.measure(wide, metric.name),
            metric=pl.lit(metric.name),
            against_rest=options.comparison.pairing.mode == "rest",
            tolerance=pl.lit(None, pl.Float64),
            verdict=pl.lit(None, pl.String),
            lost=False,
        )
        if checks is not None and (own := checks.filter(metric=metric.name)).height:
            limits = ("low", "high") if options.verdict_confidence is not None else ()
            rows = rows.with_columns(
                own.select(
                    "tolerance", "verdict", *limits, lost=fails_for_exclusion(options)
                ).get_columns()
            )
        is_hidden = rate_is_hidden(marks, *metric.parts)
        rows = with_standing(rows, is_hidden, by_value=options.verdict_confidence is None)
        rows = rows.with_columns(standing=pl.when("lost").then(LOST).otherwise("standing"))
        rows = protection.blanked_pairs(rows, is_hidden)
        # A table of parts shows every rate, whichever metric's row it is made from.
        for rate in options.comparison.rates:
            is_hidden, parts = (
                rate_is_hidden(marks, rate),
                (f"{rate.name}_diff", f"{rate.name}_ratio"),
            )
            columns = [name for name in wide.columns if name.startswith(parts)]
            rows = blank(rows.with_columns(*(wide[name] for name in columns)), columns, is_hidden)
            rows = rows.with_columns(is_hidden.alias(f"{part}_hidden") for part in parts)
        stacked.append(rows)
    return with_rank(pl.concat(stacked))


def _difference(tested: pl.DataFrame, rate: Rate, clear: pl.Expr) -> pl.DataFrame:
    sides = {
        name + side: pl.col(rate.name + suffix + side)
        for name, suffix in (("share", ""), ("hits", "_hits"), ("rows", "_rows"))
        for side in _SIDES
    }
    limits = tidy.measure(tested, f"{rate.name}_diff")
    return tested.filter(~pl.col("mirror")).select(
        *BLOCK_AND_SERIES,
        *tidy.PAIR,
        GATE_MODEL,
        pl.col("^(model|threshold|group_[12]|n_[12]|against_rest|prevalence_[12])$"),
        **sides,
        rate=pl.lit(rate.name),
        diff=limits["value"],
        low=limits["low"],
        high=limits["high"],
        clear=clear,
    )


def _with_rough(
    rows: pl.DataFrame, groups: pl.DataFrame, rate: Rate, hidden: HiddenMarks
) -> pl.DataFrame:
    """Add `rough_1` and `rough_2`: each side's share or, if that is hidden, any rough share."""
    for side in _SIDES:
        rough = pl.col(f"{rate.name}_rough").alias(f"rough{side}")
        rough_shares = groups.select(
            *BLOCK_AND_SERIES, pl.col("group").alias(f"group{side}"), rough
        )
        rough_shares = (
            rough_shares.clear() if hidden.against_rest and side == "_2" else rough_shares
        )
        rows = rows.join(
            rough_shares,
            on=[*BLOCK_AND_SERIES, f"group{side}"],
            how="left",
            nulls_equal=True,
            maintain_order="left",
        )
    return rows.with_columns(
        pl.coalesce(f"share{s}", f"rough{s}").alias(f"rough{s}") for s in _SIDES
    )
