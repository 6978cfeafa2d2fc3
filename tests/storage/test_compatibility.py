"""Each mistake of a study with several sites is reported with the names of its files."""

import re
import warnings
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polars_fair import InputError
from polars_fair.formats.pools import POOLED
from polars_fair.formats.stored import recognise
from polars_fair.storage import compatibility
from tests.frames import attributes, cohorts, run

ROWS = pl.DataFrame(
    {
        "y": [1, 0, 1, 0, 1],
        "p": [1, 1, 0, 0, 1],
        "s": [0.9, 0.6, 0.3, 0.1, 0.5],
        "g": ["Asian", "White", "White", None, "Asian"],
        "sex": ["F", "M", "F", "M", "F"],
        "ward": ["ICU"] * 5,
        "w": [1.0, 2.0, 1.0, 2.0, 1.0],
        "id": [1, 1, 2, 3, 4],
    }
)


def north(rows=ROWS, **options):
    return Path("north.csv"), run("eager", rows, "counts", **options)


def south(rows=ROWS, **options):
    return Path("south.csv"), run("eager", rows.head(4), "counts", **options)


def recognised(tables):
    return [(path, recognise(table)) for path, table in tables]


def check_mergeable(tables):
    compatibility.check_mergeable(recognised(tables))


def doubts(*tables):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        check_mergeable(tables)
        compatibility.check_addable(recognised(tables), [None] * len(tables))
    return [str(warning.message) for warning in caught]


def refusal(*tables):
    with pytest.raises(InputError) as caught:
        doubts(*tables)
    return str(caught.value)


def relabelled(site, **labels):
    return site[0], site[1].with_columns(pl.col("group").replace(labels))


@given(cohorts().filter(lambda frame: frame.height > 2), attributes, st.booleans())
def test_parts_of_one_cohort_merge_in_silence(frame, sensitive, weighted):
    options = {"sensitive": sensitive, "by": "year", "incomplete": "drop"}
    options |= {"y_score": {"a": "s", "b": "w"}, "threshold": {"a": [0.1, 0.5], "b": 1}}
    options |= {"weight": "w", "cluster": "patient"} if weighted else {}
    parts = {"one": frame[:1], "rest": frame[1:]}
    assert (
        doubts(*((Path(n), run("eager", p, "counts", **options)) for n, p in parts.items())) == []
    )


@pytest.mark.parametrize(
    ("options", "how"),
    [
        ({"weight": "w"}, "with weights"),
        ({"cluster": "id"}, "with clusters"),
        ({"y_pred": ["p"]}, "with named models"),
        ({"y_score": "s", "threshold": 0.5}, "from a score"),
    ],
)
def test_counts_of_different_kinds_are_refused(options, how):
    sentence = f"The counts in 'south.csv' were made {how}, but not those in 'north.csv'."
    for tables in ([north(), south(**options)], [south(**options), north()]):
        with pytest.raises(InputError, match=re.escape(sentence)):
            check_mergeable(tables)


def test_different_strata_are_refused():
    with pytest.raises(InputError, match=r"'ward' is in 'north\.csv' but not in 'south\.csv'"):
        check_mergeable([north(by="ward"), south()])


def test_one_error_reports_every_fault():
    with pytest.raises(InputError, match=r"with weights.*with clusters.*stratum column"):
        check_mergeable([north(by="ward", weight="w"), south(cluster="id")])


@pytest.mark.parametrize("alias", ["same", "detour", "symlink", "hardlink"])
def test_one_file_under_two_names_is_refused(tmp_path, alias):
    first, second = tmp_path / "north.csv", tmp_path / "other.csv"
    first.touch()
    if alias.endswith("link"):
        getattr(second, f"{alias}_to")(first)
    else:
        second = first if alias == "same" else tmp_path / ".." / tmp_path.name / "north.csv"
    with pytest.raises(InputError, match=r"same file.*north\.csv.*" + re.escape(second.name)):
        check_mergeable([(first, north()[1]), south(), (second, north()[1])])


def test_a_copy_is_refused_whatever_the_order_of_its_rows_and_columns():
    name, counts = north(pl.concat([ROWS] * 6))
    copy = counts.reverse().select(reversed(counts.columns))
    found = refusal((name, counts), south(), (Path("north (1).csv"), copy))
    assert "'north.csv', 'north (1).csv' hold the same counts" in found


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (
            {"sensitive": ["g", "sex"]},
            {},
            "attributes: 'sex' in 'north.csv' but not in 'south.csv'",
        ),
        (
            {"y_pred": {"old": "p"}},
            {"y_pred": {"old": "p", "new": "y"}},
            "models: 'new' in 'south.csv' but not in 'north.csv'",
        ),
        (
            {"y_score": "s", "threshold": 0.2},
            {"y_score": "s", "threshold": 0.25},
            "thresholds: 0.2 in 'north.csv' but not in 'south.csv'; 0.25 in 'south.csv' but",
        ),
        (
            {"y_score": ["s", "w"], "threshold": {"s": 1, "w": 2}},
            {"y_score": ["s", "w"], "threshold": {"s": 2, "w": 1}},
            "('g', 's', 1.0), ('g', 'w', 2.0) in 'north.csv' but not in 'south.csv'",
        ),
    ],
)
def test_what_only_some_sites_counted_is_named_once(first, second, expected):
    assert expected in refusal(north(**first), south(**second))


def test_a_site_without_rows_is_named():
    (doubt,) = doubts(north(), south(ROWS.clear()))
    assert "no counts in 'south.csv'" in doubt


def test_a_site_that_lacks_a_group_is_no_mistake():
    assert doubts(north(), south(ROWS.filter(g="White"))) == []


def test_groups_pooled_at_one_site_only_are_named():
    pooled = POOLED + "Asian, Other"
    (doubt,) = doubts(relabelled(north(), Asian=pooled), south())
    assert f"('g', '{pooled}') in 'north.csv' but not in 'south.csv'" in doubt
    assert doubts(relabelled(north(), Asian=pooled), relabelled(south(), Asian=pooled)) == []


def test_one_pool_in_different_strata_is_named():
    def pooled_in(site, sex):
        here = (pl.col("sex") == sex) & (pl.col("group") == "White")
        label = pl.when(here).then(pl.lit(POOLED + "Other, White")).otherwise("group")
        return site[0], site[1].with_columns(group=label)

    (doubt,) = doubts(pooled_in(north(by="sex"), "F"), pooled_in(south(by="sex"), "M"))
    assert "by stratum in 'north.csv', 'south.csv'" in doubt


def test_strata_that_differ_only_in_spelling_are_named_without_their_values():
    by = pl.col("ward").alias("*")
    (doubt,) = doubts(north(by=by), south(ROWS.with_columns(ward=pl.lit("icu")), by=by))
    assert "'*' in 'north.csv', 'south.csv'" in doubt
    assert "icu" not in doubt.lower()


def test_a_long_sweep_gives_a_short_message():
    sweep = [step / 100 for step in range(100)]
    doubt = refusal(north(y_score="s", threshold=sweep), south(y_score="s", threshold=0.5))
    assert "0.09 and 89 more in 'north.csv'" in doubt
