"""How much of a table's groups was excluded, and so is in no rate."""

import math
from numbers import Real

import polars as pl

from polars_fair.counting.table import Table
from polars_fair.errors import arg, bad_argument, quoted, warn
from polars_fair.plans import collect, sentence
from polars_fair.tables.pairs import group_name, note_of
from polars_fair.tables.results import ROUNDING

_SIDES = (1, 2)
# Of fewer rows than this, most are often missing by chance.
_NOTABLE = 10


def check_limit(most: object, schema: pl.Schema) -> None:
    """Check `max_excluded` against a comparison's columns."""
    if isinstance(most, bool) or not isinstance(most, Real) or not 0 <= float(most) <= 1:
        raise bad_argument("max_excluded", "takes a share from 0 to 1: 0.1 is 10%.")
    needed = [f"{name}_{side}" for name in ("n", "excluded") for side in _SIDES]
    if absent := [name for name in needed if name not in schema]:
        raise bad_argument("max_excluded", f"needs the comparison's {quoted(absent)}.", absent[0])


def note(most: float) -> pl.Expr:
    """Why a pair fails under `max_excluded`, or null."""

    def reason(side: int) -> pl.Expr:
        percent = (_share(side) * 100).round(1).cast(pl.String).str.strip_suffix(".0")
        group = group_name(pl.col(f"group_{side}").cast(pl.String))
        text = sentence(percent, "% of the rows in ", group, " were excluded")
        return pl.when(_share(side) > float(most) + ROUNDING).then(text)

    return note_of(*map(reason, _SIDES))


def warn_if_most(pairs: pl.DataFrame) -> None:
    """Warn if some group's verdict rests on less than half of its rows."""
    shares = (pl.when(pl.col(f"excluded_{s}") >= _NOTABLE).then(_share(s)).max() for s in _SIDES)
    largest = pairs.select(pl.max_horizontal(shares)).item()
    if largest is not None and largest > 0.5:
        warn(
            f"Up to {largest:.0%} of a group's rows were excluded, and the verdicts say nothing of "
            f"them. To fail such a check, pass a limit such as {arg('max_excluded', 0.1)}."
        )


def summary(table: Table) -> str:
    """A sentence on the share of a table's rows that was excluded, or nothing if none."""
    left_out = pl.col("excluded").sum()
    # Each attribute of each model covers all the rows once.
    share, variant = left_out / (left_out + pl.col("n").sum()), [*table.variants, "attribute"]
    shares = table.plan.select(whole=share.over(variant).max(), most=share.over(table.keys).max())
    whole, most = map(_percent, collect(shares, "in-memory").row(0))
    locally = f", and {most} in one stratum" * (most != whole)
    return f"{whole} of the rows were excluded{locally}." if whole else ""


def _percent(share: float | None) -> str:
    if not share or math.isnan(share):
        return ""
    return (
        f"{share * 100:.{0 if 0.1 <= share < 0.995 else 1}f}%" if share >= 0.001 else "Under 0.1%"
    )


def _share(side: int) -> pl.Expr:
    left_out = pl.col(f"excluded_{side}")
    return (left_out / (left_out + pl.col(f"n_{side}"))).fill_nan(0)
