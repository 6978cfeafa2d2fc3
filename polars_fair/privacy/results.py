"""Blank the small groups' numbers in a result that was worked out on the groups as they are."""

import polars as pl

from polars_fair.metrics import GAPS, RATES, SCORE_GAPS, Rate, metric_named
from polars_fair.privacy.hidden import MARKS, HiddenMarks, blank, rate_is_hidden, size_is_hidden
from polars_fair.trends.periods import Periods

# It tells a number that is left blank from one that is undefined.
NUMBERS_HIDDEN = "numbers_hidden"
_NOTE = "some numbers are left blank, to protect a small count"
_PARTS = {gap: () if gap in SCORE_GAPS else metric_named(gap).parts for gap in GAPS}


def blanked_verdicts(checked: pl.DataFrame, hidden: HiddenMarks) -> pl.DataFrame:
    """The result of `check`."""
    gaps = _is_hidden(checked["metric"], _PARTS, hidden.of_pairs(checked))
    return _blanked_pairs(checked, hidden, ["value", "low", "high"], gaps)


def blanked_changes(changes: pl.DataFrame, hidden: HiddenMarks) -> pl.DataFrame:
    """The result of `compare_models`. An interval tells how few the two models disagree on."""
    own, baseline = map(hidden.of_pairs, (changes, changes.with_columns(model="baseline")))
    marks = pl.DataFrame([own[mark] | baseline[mark] for mark in MARKS])
    if "change_low" in changes:
        low, high = pl.col("change_low") * 100, pl.col("change_high") * 100
        changes = changes.with_columns(low.floor() / 100, high.ceil() / 100)
    numbers = ["baseline_gap", "gap", "change", "change_low", "change_high"]
    return _blanked_pairs(changes, hidden, numbers, _is_hidden(changes["metric"], _PARTS, marks))


def blanked_trend(trend: pl.DataFrame, hidden: HiddenMarks, over: str) -> pl.DataFrame:
    """The result of `trend`. A `change` is hidden once any period behind it is."""
    rates = _is_hidden(trend["rate"], {own.name: (own,) for own in RATES}, hidden.of_pairs(trend))
    if not rates.any():
        return _blanked_pairs(trend, hidden, [], rates)
    others = [name for name in trend.columns[: trend.columns.index("n_1")] if name != over]
    series = [trend[name].alias(f"key{index}") for index, name in enumerate([*others, "rate"])]
    timed = pl.DataFrame([*series, rates.alias("hidden"), Periods.of(trend[over]).alias("period")])
    so_far = pl.col("hidden").cum_max().over(timed.columns[: len(series)], order_by="period")
    trend = blank(trend, ["change"], timed.select(so_far).to_series())
    return _blanked_pairs(trend, hidden, ["diff", "diff_low", "diff_high"], rates)


def blanked_choice(chosen: pl.DataFrame, hidden: HiddenMarks) -> pl.DataFrame:
    """The result of `choose_thresholds`, whose thresholds stay."""
    marks = hidden.of_groups(chosen)
    for rate in RATES:
        chosen = blank(chosen, [rate.name], rate_is_hidden(marks, rate))
    any_rate = rate_is_hidden(marks, *RATES)
    chosen = blank(chosen, ["cost", "cost_unconstrained"], any_rate)
    chosen = blank(blank(chosen, ["n"], size_is_hidden(marks)), ["excluded"], marks["excluded"])
    return chosen.with_columns(any_rate.alias(NUMBERS_HIDDEN))


def _is_hidden(
    names: pl.Series, parts: dict[str, tuple[Rate, ...]], marks: pl.DataFrame
) -> pl.Series:
    """For each row, whether the gap or rate that it names is. A gap in scores has no `parts`."""
    hidden = pl.repeat(False, len(names), eager=True)
    for name in names.unique():
        own = rate_is_hidden(marks, *parts[name]) if parts[name] else size_is_hidden(marks)
        hidden |= (names == name) & own
    return hidden


def _blanked_pairs(
    pairs: pl.DataFrame, hidden: HiddenMarks, numbers: list[str], is_hidden: pl.Series
) -> pl.DataFrame:
    """A pair's note may tell of any count of either group."""
    telling = is_hidden
    for side, marks in zip((1, 2), hidden.of_sides(pairs), strict=True):
        pairs = blank(pairs, [f"n_{side}"], size_is_hidden(marks))
        pairs = blank(pairs, [f"excluded_{side}"], marks["excluded"])
        noted = marks.select(pl.any_horizontal(MARKS)).to_series() & pairs["note"].is_not_null()
        telling = telling | noted
    note = pl.when(telling).then(pl.lit(_NOTE)).otherwise("note")
    return blank(pairs, numbers, is_hidden).with_columns(is_hidden.alias(NUMBERS_HIDDEN), note=note)
