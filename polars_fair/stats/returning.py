"""Discount the evidence of a change for patients who come back in later periods.

A patient's episode raises a rate for as long as it lasts, which looks like a change. Where there
are buckets, they show how much larger that makes the variance of a change. Elsewhere it is
estimated from how little the difference moves from one period to the next.
"""

from collections.abc import Callable, Sequence

import polars as pl

from polars_fair.formats.packed import PACKED, RecordLayout
from polars_fair.lazy.arrays import Numbers, np
from polars_fair.lazy.expressions import total
from polars_fair.metrics import Rate
from polars_fair.stats.influence import Term, influences, term_columns
from polars_fair.stats.normal import t_to_z
from polars_fair.stats.pairing import SIDES, term

# The estimate of the correlation between periods is noisy, and is not believed beyond this.
_MOST_CORRELATED = 0.8


def serial_sums(rate: str, series: str) -> dict[str, pl.Expr]:
    """The cumulative sums, within each series, that `add_serial_effect` needs for one rate.

    A *jump* is the square of a step between two periods, over what chance alone would make it.
    """
    values = [pl.col(rate + side) for side in SIDES]
    difference = values[0] - values[1]
    variances = []
    for value, side in zip(values, SIDES, strict=True):
        size = pl.when(difference.is_not_null()).then(f"{rate}_size{side}")
        so_far = (value * size).cum_sum() / size.cum_sum()
        variances.append(so_far * (1 - so_far) / size)
    variance = total(variances)
    expected = variance + variance.forward_fill().shift()
    jump = pl.when(expected > 1e-15).then(
        (difference - difference.forward_fill().shift()) ** 2 / expected
    )
    terms = {
        "jumps": jump.fill_null(0),
        "steps": jump.is_not_null(),
        "periods": difference.is_not_null(),
    }
    return {name: term.cast(pl.Float64).cum_sum().over(series) for name, term in terms.items()}


def add_serial_effect(
    plan: pl.LazyFrame, back: Callable[[pl.Expr], Callable[[str], pl.Expr]]
) -> pl.LazyFrame:
    """Add `serial_effect`, by which correlated periods multiply the variance of a change at `lag`.

    Args:
        plan: Has the `serial_sums`.
        back: Given a lag, gives a function that finds a column that many periods back.
    """
    before, first_after = back(pl.col("lag")), back(pl.col("lag") - 1)
    # The step at the split is left out, since a real change is there.
    jumps, steps = (pl.col(n) - first_after(n) + before(n) for n in ("jumps", "steps"))
    # Each of these is worked out once, as a column. Repeating its lookups would double the memory.
    plan = plan.with_columns(jumps=jumps, steps=steps, early=before("periods"))
    estimate = (1 - pl.col("jumps") / pl.col("steps")).clip(0, _MOST_CORRELATED)
    plan = plan.with_columns(
        pl.col("early").clip(1),
        late=(pl.col("periods") - pl.col("early")).clip(1),
        rho=pl.when(pl.col("steps") > 0).then(estimate).otherwise(0.0),
    )
    rho, early, late = pl.col("rho"), pl.col("early"), pl.col("late")
    fade = 2 * rho / (1 - rho) ** 2

    def of_mean(count: pl.Expr) -> pl.Expr:
        return ((1 + rho) / (1 - rho) - fade * (1 - rho**count) / count) / count

    across = fade * (1 - rho**early) * (1 - rho**late) / (early * late)
    effect = (of_mean(early) + of_mean(late) - across) / (1 / early + 1 / late)
    return plan.with_columns(serial_effect=effect.clip(1))


def with_ids(
    evidence: pl.Expr, wanted: pl.Expr, rates: Sequence[Rate], layout: RecordLayout
) -> pl.Expr:
    """The evidence for the split at `lag`, from the buckets of both groups in every period.

    It is null where it is not `wanted`, and once a series has had a period with no buckets. The
    plan has a row for each series, period and rate, in that order.
    """
    terms = [[term(rate, side) for side in SIDES] for rate in rates]
    # The same terms with a numerator of everybody give each bucket's share of the denominator.
    terms = [
        [*pair, *(Term(t.packed, t.denominator, t.denominator, pl.lit(0)) for t in pair)]
        for pair in terms
    ]
    dtype = pl.Struct({"effect": pl.Float64, "freedom": pl.Float64})

    def kernel(column: pl.Series) -> pl.Series:
        rows, found = column.struct.unnest().with_row_index(), np.full((len(column), 2), np.nan)
        rows = rows.with_columns(rate=pl.col("index") % len(rates))
        needed = rows.filter(pl.col("wanted").any().over("series", "rate"))
        for (_, rate), line in needed.group_by("series", "rate"):
            found[line["index"].to_numpy()] = _effects(line, terms[rate], layout)
        return pl.DataFrame(found, dtype.to_schema(), orient="row").fill_nan(None).to_struct()

    is_known = pl.all_horizontal(pl.col(PACKED + side).is_not_null() for side in SIDES)
    always_known = is_known.cum_min().over("series")
    columns = pl.struct(
        *term_columns(terms[0]),
        "series",
        "mass",
        "lag",
        wanted=(wanted & always_known).fill_null(False),
    )
    result = columns.map_batches(kernel, dtype).struct
    discounted = t_to_z(evidence / result["effect"].sqrt(), result["freedom"])
    return pl.when(result["effect"].is_not_null()).then(pl.min_horizontal(evidence, discounted))


def _effects(line: pl.DataFrame, terms: Sequence[Term], layout: RecordLayout) -> Numbers:
    """For one series and rate, each wanted period's design effect and degrees of freedom."""
    mass, found = line["mass"].to_numpy(), np.full((line.height, 2), np.nan)
    pulls = influences(line, terms, layout) * np.diff(mass, prepend=0)[:, None, None]
    each = pulls[:, 0] - pulls[:, 1]
    sums, squares = each.cumsum(0), (each**2).sum(1).cumsum()
    now = line["wanted"].arg_true().to_numpy().astype(np.intp)
    then = now - line["lag"].gather(now).to_numpy()
    early, late = mass[then], mass[now] - mass[then]
    change = (sums[now] - sums[then]) / late[:, None] - sums[then] / early[:, None]
    if_apart = (squares[now] - squares[then]) / late**2 + squares[then] / early**2
    # With no spread inside any period, the buckets show nothing.
    effect = np.divide((change**2).sum(1), if_apart, out=np.ones(len(now)), where=if_apart > 1e-25)
    shares = pulls[:, 2:].cumsum(0)[now] / mass[now, None, None]
    clusters = 1 / (shares**2).sum(2).max(1)
    found[now] = np.column_stack([np.maximum(effect, 1e-12), np.maximum(clusters - 1, 1)])
    return found
