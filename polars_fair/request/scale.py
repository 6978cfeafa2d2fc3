"""Refuse a score that has no `score_range`, if it is on another scale or holds placeholders.

A few kinds of score are counted in the audit's own scan, so a lazy plan and Spark refuse them too.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from polars_fair.errors import arg
from polars_fair.lazy.guards import Check
from polars_fair.options.values import Number
from polars_fair.request.columns import Column
from polars_fair.request.scores import PROBABILITIES, score_values, widened

_PERCENTAGES = (0.0, 100.0)
_LARGE_CODES = (
    *(255, 777, 888, 997, 998, 999, 999.9, 999.99, 7_777, 8_888, 9_997, 9_998, 9_999, 9_999.9),
    *(32_767, 65_535, 99_999, 999_999, 9_999_999, 99_999_999, 999_999_999, 2_147_483_647),
)
# The codes that extracts use for "not scored". -2 to -6 are left out, so that a scale of points
# that goes down to -7 can be recognised by having those as well.
PLACEHOLDERS = (-1, -7, -8, -9, -77, -88, -97, -98, -99, *_LARGE_CODES, *(-n for n in _LARGE_CODES))
# Scores are taken to lie within a range, apart from placeholders, if the other exceptions are at
# least this many times rarer than the fractions (for 0 to 1) or the codes (for 0 to 100).
_RARE_FACTOR = 100
# If more than this many scores are outside 0 to 1 for each one strictly inside, they are not
# placeholders among probabilities. They are the real scores, in whole points.
_MOST_SUSPECTS = 20


@dataclass(frozen=True)
class Scale:
    """A score whose range was not given.

    Attributes:
        name: The prefix of its columns in a plan.
        column: The score.
        expects_probability: Whether it has thresholds, all strictly between 0 and 1.
    """

    name: str
    column: Column
    expects_probability: bool

    @staticmethod
    def of(name: str, column: Column, thresholds: Sequence[float]) -> "Scale":
        return Scale(name, column, bool(thresholds) and all(0 < cut < 1 for cut in thresholds))

    def placeholders(self) -> list[float]:
        """The `PLACEHOLDERS`, rounded to the score's float type."""
        held = pl.Series(PLACEHOLDERS, dtype=pl.Float64).cast(score_values(self.column)[1])
        return held.cast(pl.Float64).to_list()

    def kinds(self, score: Number, whole: Number, listed: Number) -> dict[str, Number]:
        """The condition for each kind of score that is counted, in any engine.

        Args:
            score: The score, with null for NaN.
            whole: Whether it is a whole number.
            listed: Whether it is one of the `placeholders`.
        """
        dtype = score_values(self.column)[1]
        (low, high), (least, most) = widened(PROBABILITIES, dtype), widened(_PERCENTAGES, dtype)
        kinds = {"outside_1": (score < low) | (score > high)}
        if not self.expects_probability:
            kinds |= {
                "fraction": (score > 0) & (score < 1),
                "suspect": listed | (whole & ((score < 0) | (score >= 9))),
                "outside_100": (score < least) | (score > most),
                "listed": listed,
                "whole_negative": whole & (score < 0) & ~listed,
                "uneven": ~whole & (score > high) & (score < 100),
            }
        return {f"{self.name}_{kind}": rows for kind, rows in kinds.items()}

    @cached_property
    def inputs(self) -> dict[str, pl.Expr]:
        """The `kinds` as Polars expressions on the caller's column."""
        score = score_values(self.column)[0]
        wide = score.cast(pl.Float64)
        # Polars skips a branch in a batch that has no row for it.
        listed = pl.when((score < 0) | (score > 100)).then(wide.is_in(self.placeholders()))
        kinds = self.kinds(score, wide == wide.floor(), listed.otherwise(False))
        outside, fraction = f"{self.name}_outside_1", f"{self.name}_fraction"
        # Every other kind lies outside 0 to 1, where a batch of probabilities has no row.
        return kinds | {
            name: pl.when(kinds[outside]).then(rows).otherwise(False)
            for name, rows in kinds.items()
            if name not in (outside, fraction)
        }

    def checks(self) -> list[Check]:
        """One check for each of the `inputs`, in the same order."""
        checks = {n.removeprefix(f"{self.name}_"): Check(pl.col(n)) for n in self.inputs}
        outside = checks["outside_1"].rows
        excluding = f"with {arg('incomplete', 'drop')} to exclude a placeholder such as -1"
        if self.expects_probability:
            remedy = (
                "The threshold is for a probability, so is the score on another scale, such as "
                f"percent? Put both on one scale. Or state the real scores, as in "
                f"{arg('score_range', PROBABILITIES)}, {excluding}."
            )
            return [self._refusal(outside, "is outside 0 to 1", remedy)]
        remedy = (
            f"State the real scores, as in {arg('score_range', PROBABILITIES)} or "
            f"{arg('score_range', _PERCENTAGES)}, {excluding}. If the scale does go down to -1, "
            "start the range there."
        )

        def how_many(found: Mapping[Check, pl.Expr]) -> pl.Expr:
            return _placeholders(
                {kind: found[check].cast(pl.Int64) for kind, check in checks.items()}
            )

        fault = "seems to hold a placeholder"
        checks["outside_1"] = replace(self._refusal(outside, fault, remedy), how_many=how_many)
        return [*checks.values()]

    def _refusal(self, rows: pl.Expr, fault: str, remedy: str) -> Check:
        return replace(self.column.check(rows, fault, remedy), argument="score_range")


def _placeholders(count: Mapping[str, pl.Expr]) -> pl.Expr:
    """How many placeholders there are, from the number of rows of each kind."""
    fractions, suspects = count["fraction"], count["suspect"]
    others = count["outside_1"] - suspects
    among_probabilities = (
        (suspects > others)
        & (others * _RARE_FACTOR <= fractions)
        & (count["outside_1"] <= fractions * _MOST_SUSPECTS)
    )
    inside = fractions + count["outside_1"] - count["outside_100"]
    # Among whole points, -2 is a score. Among percentages with decimals, it is a code.
    with_decimals = fractions + count["uneven"]
    codes = count["listed"] + count["whole_negative"] * (with_decimals * 2 > inside)
    among_percentages = (inside > 0) & ((count["outside_100"] - codes) * _RARE_FACTOR < codes)
    return pl.when(among_probabilities).then(suspects).when(among_percentages).then(codes)
