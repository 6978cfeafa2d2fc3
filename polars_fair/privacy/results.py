"""Blank the small groups' numbers in a result that was worked out on the groups as they are."""

from dataclasses import replace

import polars as pl

from polars_fair.formats.results import LEVEL
from polars_fair.formats.verdicts import BOUND, SAMPLE_MULTIPLE
from polars_fair.metrics import FPR, GAPS, PPV, RATES, SCORE_GAPS, TPR, Rate, metric_named
from polars_fair.privacy.hidden import (
    MARKS,
    TOTAL,
    HiddenMarks,
    blank,
    rate_is_hidden,
    size_is_hidden,
)
from polars_fair.trends.periods import Periods

# This column distinguishes a number that was hidden from one that is undefined. Both are null.
NUMBERS_HIDDEN = "numbers_hidden"
_NOTE = "some numbers are left blank, to protect a small count"
_PARTS = {gap: () if gap in SCORE_GAPS else metric_named(gap).parts for gap in GAPS}
_RATES: dict[str, tuple[Rate, ...]] = {
    name: (rate,) for rate in RATES for name in (rate.name, *rate.aliases)
}
_OF_SCORES = ("auroc", "brier", "observed_expected", "calibration_slope", "calibration_intercept")
# For each measure of `performance`, rates that need the same counts as it does.
_MEASURES: dict[str, tuple[Rate, ...]] = {
    **_RATES,
    "number_needed_to_evaluate": (PPV,),
    **dict.fromkeys(("net_benefit", "standardized_net_benefit"), (TPR, FPR)),
    **dict.fromkeys(_OF_SCORES, ()),
}


def blanked_verdicts(checked: pl.DataFrame, hidden: HiddenMarks) -> pl.DataFrame:
    """The result of `check`, with its hidden numbers left blank."""
    first, second = hidden.of_sides(checked)
    if _has_own_column(checked, BOUND):
        # A group's own rate has no second side, even if its gaps are against all other groups.
        second = second.select(pl.all() & checked[BOUND].is_null())
    is_hidden = _is_hidden(checked["metric"], _PARTS | _RATES, _either(first, second))
    numbers = ["value", "low", "high", SAMPLE_MULTIPLE]
    return _blanked_pairs(checked, (first, second), numbers, is_hidden)


def blanked_performance(table: pl.DataFrame, hidden: HiddenMarks) -> pl.DataFrame:
    """The result of `performance`, with its hidden numbers left blank."""
    hidden = _with_cohort(hidden)
    marks = hidden.of_groups(table)
    if "threshold" in table:
        # A measure that no threshold changes has a null one, and takes the marks of them all.
        at_any = hidden.of_groups(table.drop("threshold"))
        marks = _either(marks, at_any.select(pl.all() & table["threshold"].is_null()))
    is_hidden = measure_is_hidden(table["measure"], marks)
    table = blank(
        table, ["value", *(n for n in ("low", "high") if _has_own_column(table, n))], is_hidden
    )
    table = blank(blank(table, ["n"], size_is_hidden(marks)), ["events"], marks["cases"])
    table = blank(table, ["excluded"], marks["excluded"])
    note = pl.when(is_hidden | _note_may_reveal(table, marks)).then(pl.lit(_NOTE)).otherwise("note")
    return table.with_columns(is_hidden.alias(NUMBERS_HIDDEN), note=note)


def measure_is_hidden(measures: pl.Series, marks: pl.DataFrame) -> pl.Series:
    """For each row of `performance`, whether its measure needs a hidden count."""
    return _is_hidden(measures, _MEASURES, marks)


def blanked_heterogeneity(table: pl.DataFrame, hidden: HiddenMarks) -> pl.DataFrame:
    """The result of `heterogeneity`, with a number left blank if it is hidden at any site.

    A reader who knew the other sites could work that one out from the mean and the spread. `hidden`
    must have the marks of each site.
    """
    numbers = ["sites", "diff", "diff_low", "diff_high", "tau", "p"]
    numbers += ["predicted_low", "predicted_high"]
    is_hidden = _is_hidden(table["rate"], _RATES, hidden.of_pairs(table))
    return _blanked_pairs(table, hidden.of_sides(table), numbers, is_hidden)


def blanked_changes(changes: pl.DataFrame, hidden: HiddenMarks) -> pl.DataFrame:
    """The result of `compare_models`, with its hidden numbers left blank.

    Intervals are rounded outwards to 0.01. An exact one would reveal how few patients the two
    models disagree on.
    """
    candidate, baseline = map(hidden.of_pairs, (changes, changes.with_columns(model="baseline")))
    marks = _either(candidate, baseline)
    if "change_low" in changes:
        low, high = pl.col("change_low") * 100, pl.col("change_high") * 100
        changes = changes.with_columns(low.floor() / 100, high.ceil() / 100)
    numbers = ["baseline_gap", "gap", "change", "change_low", "change_high"]
    is_hidden = _is_hidden(changes["metric"], _PARTS, marks)
    return _blanked_pairs(changes, hidden.of_sides(changes), numbers, is_hidden)


def blanked_trend(trend: pl.DataFrame, hidden: HiddenMarks, over: str) -> pl.DataFrame:
    """The result of `trend`, with its hidden numbers left blank.

    Once a rate is hidden in one period, its `change` is hidden in that period and all later ones.
    """
    numbers = ["diff", "diff_low", "diff_high"]
    if _has_own_column(trend, LEVEL):
        hidden, numbers = _with_cohort(hidden), [*numbers, LEVEL]
    sides = hidden.of_sides(trend)
    rates = _is_hidden(trend["rate"], _RATES, _either(*sides))
    if not rates.any():
        return _blanked_pairs(trend, sides, [], rates)
    others = [name for name in trend.columns[: trend.columns.index("n_1")] if name != over]
    series = [trend[name].alias(f"key{index}") for index, name in enumerate([*others, "rate"])]
    timed = pl.DataFrame([*series, rates.alias("hidden"), Periods.of(trend[over]).alias("period")])
    hidden_so_far = pl.col("hidden").cum_max().over(timed.columns[: len(series)], order_by="period")
    trend = blank(trend, ["change"], timed.select(hidden_so_far).to_series())
    return _blanked_pairs(trend, sides, numbers, rates)


def blanked_choice(chosen: pl.DataFrame, hidden: HiddenMarks) -> pl.DataFrame:
    """The result of `choose_thresholds`, with its hidden numbers left blank. Thresholds stay."""
    marks = hidden.of_groups(chosen)
    for rate in RATES:
        chosen = blank(chosen, [rate.name], rate_is_hidden(marks, rate))
    any_rate = rate_is_hidden(marks, *RATES)
    chosen = blank(chosen, ["cost", "cost_unconstrained"], any_rate)
    chosen = blank(blank(chosen, ["n"], size_is_hidden(marks)), ["excluded"], marks["excluded"])
    return chosen.with_columns(any_rate.alias(NUMBERS_HIDDEN))


def _has_own_column(result: pl.DataFrame, name: str) -> bool:
    """Whether a result has a column of this name that is not a stratum."""
    return name in result.columns[result.columns.index("attribute") :]


def _with_cohort(hidden: HiddenMarks) -> HiddenMarks:
    """Add the marks of each stratum's whole cohort, under a null attribute and group."""
    keys = hidden.keys.with_columns(
        attribute=pl.lit(None, pl.String), group=pl.lit(None, pl.String)
    )
    marks = hidden.marks.with_columns(pl.col(TOTAL + mark).alias(mark) for mark in MARKS)
    return replace(hidden, keys=hidden.keys.vstack(keys), marks=hidden.marks.vstack(marks))


def _either(first: pl.DataFrame, second: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([first[mark] | second[mark] for mark in MARKS])


def _note_may_reveal(result: pl.DataFrame, marks: pl.DataFrame) -> pl.Series:
    """For each row, whether it has a note although one of its group's counts is hidden."""
    return marks.select(pl.any_horizontal(MARKS)).to_series() & result["note"].is_not_null()


def _is_hidden(
    names: pl.Series, parts: dict[str, tuple[Rate, ...]], marks: pl.DataFrame
) -> pl.Series:
    """For each row, whether the gap or rate that it names is hidden.

    Args:
        names: Each row's gap or rate.
        parts: The rates that each name needs. A gap in scores needs none, and is hidden when the
            number of patients is.
        marks: Each row's marks.
    """
    hidden = pl.repeat(False, len(names), eager=True)
    for name in names.unique():
        needs_hidden_count = (
            rate_is_hidden(marks, *parts[name]) if parts[name] else size_is_hidden(marks)
        )
        hidden |= (names == name) & needs_hidden_count
    return hidden


def _blanked_pairs(
    pairs: pl.DataFrame,
    sides: tuple[pl.DataFrame, pl.DataFrame],
    numbers: list[str],
    is_hidden: pl.Series,
) -> pl.DataFrame:
    """Blank the hidden numbers and group sizes in a table of pairs.

    A pair's note may reveal any count of either group, so it is replaced if any of them is hidden.
    """
    replace_note = is_hidden
    for side, marks in zip((1, 2), sides, strict=True):
        pairs = blank(pairs, [f"n_{side}"], size_is_hidden(marks))
        pairs = blank(pairs, [f"excluded_{side}"], marks["excluded"])
        replace_note = replace_note | _note_may_reveal(pairs, marks)
    note = pl.when(replace_note).then(pl.lit(_NOTE)).otherwise("note")
    return blank(pairs, numbers, is_hidden).with_columns(is_hidden.alias(NUMBERS_HIDDEN), note=note)
