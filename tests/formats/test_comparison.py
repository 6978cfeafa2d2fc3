"""A group with no partner is told from one that is paired with the missing group."""

import json

import polars as pl

from polars_fair.formats.comparison import has_no_partner


def test_a_pair_has_no_partner_only_if_nobody_is_on_its_second_side():
    pairs = pl.DataFrame(
        [("b", 0, 0), (None, 0, 0), (None, 5, 0), (None, 0, 3), (None, None, 0)],
        ["group_2", "n_2", "excluded_2"],
        orient="row",
    )
    assert pairs.select(has_no_partner(pairs.columns)).to_series().to_list() == [
        False,
        True,
        False,
        False,
        False,
    ]


def test_a_small_missing_group_that_was_wholly_excluded_is_protected(call, tmp_path):
    known = pl.select(month=1, y=pl.int_range(200) % 2, p=pl.int_range(200) // 2 % 2, g=pl.lit("a"))
    lost = known.head(3).with_columns(y=None, g=None)
    pl.concat([known, lost], how="vertical_relaxed").write_parquet(tmp_path / "x.parquet")
    options = "--y-true y --y-pred p --sensitive g --incomplete drop --over month --min-count 11"
    out = call("trend", "x.parquet", *options.split(), "--format", "json")[1]
    assert {row["excluded_2"] for row in json.loads(out)} == {None}
