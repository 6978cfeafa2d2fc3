"""Blank the small groups' numbers in a result that was worked out on the groups as they are."""

import polars as pl

from polars_fair.metrics import GAPS, RATES, SCORE_GAPS, Rate, metric_named
from polars_fair.privacy.hidden import MARKS, HiddenMarks, blank, rate_is_hidden, size_is_hidden
from polars_fair.trends.periods import Periods

# This column distinguishes a number that was hidden from one that is undefined. Both are null.
NUMBERS_HIDDEN = "numbers_hidden"
_NOTE = "some numbers are left blank, to protect a small count"
_PARTS = {gap: () if gap in SCORE_GAPS else metric_named(gap).parts for gap in GAPS}


def blanked_verdicts(checked: pl.DataFrame, hidden: HiddenMarks) -> pl.DataFrame:
    """The result of `check`, with its hidden numbers left blank."""
    gaps = _is_hidden(checked["metric"], _PARTS, hidden.of_pairs(checked))
    return _blanked_pairs(checked, hidden, ["value", "low", "high"], gaps)


def blanked_changes(changes: pl.DataFrame, hidden: HiddenMarks) -> pl.DataFrame:
    """The result of `compare_models`, with its hidden numbers left blank.

    Intervals are rounded outwards to 0.01. An exact one would reveal how few patients the two
    models disagree on.
    """
    candidate, baseline = map(hidden.of_pairs, (changes, changes.with_columns(model="baseline")))
    marks = pl.DataFrame([candidate[mark] | baseline[mark] for mark in MARKS])
    if "change_low" in changes:
        low, high = pl.col("change_low") * 100, pl.col("change_high") * 100
        changes = changes.with_columns(low.floor() / 100, high.ceil() / 100)
    numbers = ["baseline_gap", "gap", "change", "change_low", "change_high"]
    return _blanked_pairs(changes, hidden, numbers, _is_hidden(changes["metric"], _PARTS, marks))


def blanked_trend(trend: pl.DataFrame, hidden: HiddenMarks, over: str) -> pl.DataFrame:
    """The result of `trend`, with its hidden numbers left blank.

    Once a rate is hidden in one period, its `change` is hidden in that period and all later ones.
    """
    rates = _is_hidden(
        trend["rate"], {rate.name: (rate,) for rate in RATES}, hidden.of_pairs(trend)
    )
    if not rates.any():
        return _blanked_pairs(trend, hidden, [], rates)
    others = [name for name in trend.columns[: trend.columns.index("n_1")] if name != over]
    series = [trend[name].alias(f"key{index}") for index, name in enumerate([*others, "rate"])]
    timed = pl.DataFrame([*series, rates.alias("hidden"), Periods.of(trend[over]).alias("period")])
    hidden_so_far = pl.col("hidden").cum_max().over(timed.columns[: len(series)], order_by="period")
    trend = blank(trend, ["change"], timed.select(hidden_so_far).to_series())
    return _blanked_pairs(trend, hidden, ["diff", "diff_low", "diff_high"], rates)


def blanked_choice(chosen: pl.DataFrame, hidden: HiddenMarks) -> pl.DataFrame:
    """The result of `choose_thresholds`, with its hidden numbers left blank. Thresholds stay."""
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
    pairs: pl.DataFrame, hidden: HiddenMarks, numbers: list[str], is_hidden: pl.Series
) -> pl.DataFrame:
    """Blank the hidden numbers and group sizes in a table of pairs.

    A pair's note may reveal any count of either group, so it is replaced if any of them is hidden.
    """
    replace_note = is_hidden
    for side, marks in zip((1, 2), hidden.of_sides(pairs), strict=True):
        pairs = blank(pairs, [f"n_{side}"], size_is_hidden(marks))
        pairs = blank(pairs, [f"excluded_{side}"], marks["excluded"])
        note_may_reveal = (
            marks.select(pl.any_horizontal(MARKS)).to_series() & pairs["note"].is_not_null()
        )
        replace_note = replace_note | note_may_reveal
    note = pl.when(replace_note).then(pl.lit(_NOTE)).otherwise("note")
    return blank(pairs, numbers, is_hidden).with_columns(is_hidden.alias(NUMBERS_HIDDEN), note=note)
