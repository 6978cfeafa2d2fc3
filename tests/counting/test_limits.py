"""Codes at the edges of their types, and the limit on strata."""

from datetime import date

import polars as pl
import pytest

from polars_fair.lazy.guards import recovered
from polars_fair.lazy.streaming import scan_batches
from tests.frames import refused, run

EDGES = [-(2**16) - 1, -(2**16), -1, 0, 2**28 - 2**17 - 1, 2**28 - 2**17, 2**28, 2**31 - 1, None]
DATES = [date(1, 1, 1), date(1790, 1, 1), date(2024, 2, 29), date(2400, 1, 1), date(9999, 12, 31)]


@pytest.mark.parametrize(
    "values",
    [
        pl.Series([-(2**63), *EDGES, 2**63 - 1], dtype=pl.Int64),
        pl.Series([-(2**31), *EDGES], dtype=pl.Int32),
        pl.Series([0, 2**28 - 2**16, 2**32 - 1, None], dtype=pl.UInt32),
        pl.Series([0, 2**40, 2**64 - 1, None], dtype=pl.UInt64),
        pl.Series([*DATES, None]),
    ],
    ids=lambda values: str(values.dtype),
)
@pytest.mark.parametrize("options", [{}, {"cluster": "y"}])
def test_numbers_of_every_size_keep_their_own_groups_and_strata(way, values, options):
    rows = pl.DataFrame({"g": values, "y": 1, "p": 1, "w": 1})
    counts = run(way, rows.with_columns(s="g"), "counts", by="s", weight="w", **options)
    assert counts["s"].equals(values.sort(nulls_last=True), check_dtypes=True)
    assert counts["group"].equals(counts["s"].cast(pl.String))


@pytest.mark.parametrize("options", [{}, {"weight": "y"}, {"cluster": "y"}])
def test_the_limit_on_strata_is_exact_and_counts_combinations(way, options):
    rows = pl.select(a=pl.int_range(12) % 3, b=pl.int_range(12) % 4, y=1, p=1, g=1)
    assert run(way, rows, "counts", by=["a", "b"], max_strata=12, **options).height == 12
    with refused(way, "max_strata=11", "'a', 'b'"):
        run(way, rows, by=["a", "b"], max_strata=11, **options)


@pytest.mark.parametrize("dtype", [pl.Int64, pl.String, pl.Float64])
@pytest.mark.parametrize("options", [{}, {"cluster": "y"}])
def test_an_id_given_as_strata_is_refused_long_before_the_rows_end(dtype, options):
    batch_size, batches, read = 100_000, 400, []

    def endless_ids(_):
        for batch in range(batches):
            read.append(batch)
            ids = pl.int_range(batch * batch_size, (batch + 1) * batch_size).cast(dtype)
            yield pl.select(id=ids, y=1, p=1, g=1)

    rows = scan_batches(endless_ids, {"id": dtype, "y": pl.Int32, "p": pl.Int32, "g": pl.Int32})
    with pytest.raises(pl.exceptions.PolarsError) as caught:
        run("streaming", rows, by="id", **options)
    error = recovered(caught.value)
    assert (error.column, error.argument) == ("id", "max_strata")
    assert len(read) < batches / 2


def test_as_many_strata_as_the_limit_trip_no_wire():
    rows = pl.select(id=pl.int_range(100_000).cast(pl.String), y=1, p=1, g=1)
    assert run("streaming", rows, "counts", by="id").height == 100_000


@pytest.mark.parametrize("attribute", ["g", ("g", "y")])
def test_an_id_cannot_overflow_the_categories_that_code_it(monkeypatch, attribute):
    """An overflow corrupts Polars' memory, but crashes it too seldom for a test to wait for."""
    types, random = [], pl.Categories.random

    def recording(*arguments, **options):
        categories = random(*arguments, **options)
        types.append(categories.physical())
        return categories

    monkeypatch.setattr(pl.Categories, "random", recording)
    rows = pl.select(g=pl.int_range(300_000).cast(pl.String), y=1, p=1)
    with refused("streaming", "max_groups"):
        run("streaming", rows, sensitive=[attribute])
    assert set(types) == {pl.UInt32}
