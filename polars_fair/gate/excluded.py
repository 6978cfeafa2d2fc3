"""How much of a table's groups was excluded, and so is in no rate."""

import math
from numbers import Real

import polars as pl

from polars_fair.errors import bad_argument
from polars_fair.formats.comparison import GATE_CASES, GATE_LOST_CASES
from polars_fair.formats.exclusion import is_too_many
from polars_fair.formats.labels import group_name
from polars_fair.formats.table import Table
from polars_fair.lazy.collecting import collect
from polars_fair.lazy.expressions import note_of, sentence

_SIDES = (1, 2)


def check_limit(max_excluded: object) -> None:
    """Check `max_excluded`."""
    if max_excluded is None:
        return
    if (
        isinstance(max_excluded, bool)
        or not isinstance(max_excluded, Real)
        or not 0 <= float(max_excluded) <= 1
    ):
        raise bad_argument("max_excluded", "takes a share from 0 to 1: 0.1 is 10%.")


def in_either_group(max_excluded: float | None) -> pl.Expr:
    """On a comparison: whether either group of a pair lost too many of its rows, or cases."""
    sides = (
        is_too_many(pl.col(f"{left_out}_{side}"), pl.col(f"{counted}_{side}"), max_excluded)
        for left_out, counted in (("excluded", "n"), (GATE_LOST_CASES, GATE_CASES))
        for side in _SIDES
    )
    return pl.any_horizontal(sides).fill_null(False)


def note(max_excluded: float | None) -> pl.Expr:
    """On a comparison: a note on each group of a pair that lost too many rows, or null."""

    def reason(side: int) -> pl.Expr:
        left_out, counted = pl.col(f"excluded_{side}"), pl.col(f"n_{side}")
        percent = (left_out / (left_out + counted) * 100).round(1).cast(pl.String)
        group = group_name(pl.col(f"group_{side}").cast(pl.String))
        text = sentence(
            percent.str.strip_suffix(".0"), "% of the rows in ", group, " were excluded"
        )
        lost, cases = pl.col(f"{GATE_LOST_CASES}_{side}"), pl.col(f"{GATE_CASES}_{side}")
        # A share of so few cases would give their number away.
        how_many = "over a tenth" if max_excluded is None else "too many"
        return (
            pl.when(is_too_many(left_out, counted, max_excluded))
            .then(text)
            .when(is_too_many(lost, cases, max_excluded))
            .then(sentence(f"{how_many} of the cases in ", group, " were excluded"))
        )

    return note_of(*map(reason, _SIDES))


def summary(table: Table) -> str:
    """A sentence on the share of a table's rows that was excluded, or nothing if none."""
    left_out = pl.col("excluded").sum()
    # Each attribute of each model covers all the rows once.
    share, variant = left_out / (left_out + pl.col("n").sum()), [*table.variants, "attribute"]
    shares = table.plan.select(whole=share.over(variant).max(), most=share.over(table.keys).max())
    whole, worst_stratum = map(_percent, collect(shares, "in-memory").row(0))
    locally = f", and {worst_stratum} in one stratum" if worst_stratum != whole else ""
    return f"{whole} of the rows were excluded{locally}." if whole else ""


def _percent(share: float | None) -> str:
    if not share or math.isnan(share):
        return ""
    return (
        f"{share * 100:.{0 if 0.1 <= share < 0.995 else 1}f}%" if share >= 0.001 else "Under 0.1%"
    )
