import csv
import warnings
from collections import Counter

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from polars_fair import InputError, InputWarning
from polars_fair.api.tables import pool_small
from polars_fair.formats.pools import POOLED

CELLS = ("tp", "fp", "fn", "tn", "excluded")


def table(groups, attribute="g", **keys):
    """A counts table from each group's cells. One number stands for all four."""
    rows = []
    for group, cells in groups.items():
        cells = (cells,) * 4 if isinstance(cells, int) else cells
        named = dict(zip(CELLS, (*cells, 0), strict=False))
        rows.append({**keys, "attribute": attribute, "group": group, "n": sum(cells[:4]), **named})
    return pl.DataFrame(rows, schema_overrides={"group": pl.String})


def sizes(counts):
    return dict(counts.select("group", "n").iter_rows())


def members(label):
    """Read a label back with the standard library's CSV parser."""
    if label is None or not label.startswith(POOLED):
        return [label]
    names = next(csv.reader([label.removeprefix(POOLED)], skipinitialspace=True))
    return [None if name == "(missing)" else name for name in names]


def test_a_safe_table_is_unchanged():
    counts = table({"a": 11, "b": (0, 11, 0, 500), None: 20})
    assert_frame_equal(counts.fair.pool_small(), counts)


def test_ten_is_small_and_eleven_is_not():
    counts = table({"a": 50, "b": (50, 50, 10, 50), "c": 11})
    assert sizes(pool_small(counts)) == {"a": 200, "pooled: b, c": 204}
    assert_frame_equal(pool_small(counts, min_count=10), counts)


def test_small_groups_join_their_neighbours_and_spare_the_large():
    counts = table({"5": 7, "10": 7, "20": 11, "30": 6, "40": 6, "100": 1})
    assert sizes(pool_small(counts)) == {"20": 44, "pooled: 5, 10": 56, "pooled: 30, 40, 100": 52}


def test_a_small_excluded_count_joins_a_group_that_has_some():
    counts = table({"a": (20, 20, 20, 20, 3), "b": 11, "c": (90, 90, 90, 90, 11)})
    assert sizes(pool_small(counts)) == {"b": 44, "pooled: a, c": 440}


def test_a_merged_missing_group_is_named():
    assert sizes(pool_small(table({"a": 50, "b": 20, None: 1}))) == {
        "a": 200,
        "pooled: b, (missing)": 84,
    }


def test_labels_that_could_be_misread_are_quoted():
    counts = table({"": 1, "(missing)": 1, "a, b": 1, 'c"': 1, None: 7})
    assert pool_small(counts)["group"].to_list() == [
        'pooled: "", "(missing)", "a, b", "c""", (missing)'
    ]


def test_pooling_again_lists_the_original_groups():
    once = pool_small(table({"a, b": 6, "c": 6, "d": 30, "e": 99}))
    assert sizes(pool_small(once, min_count=20)) == {"e": 396, 'pooled: d, "a, b", c': 168}


def test_every_model_gets_the_same_groups():
    first = table({"a": (20, 20, 20, 20), "b": 30, "c": 99}, model="first")
    second = table({"a": (38, 20, 2, 20), "b": 30, "c": 99}, model="second")
    assert pool_small(pl.concat([first, second]))["group"].to_list() == ["c", "pooled: a, b"] * 2


def test_a_stratum_that_is_too_small_is_withheld_for_every_attribute_without_its_name():
    large = [table({"a": 20, "b": 20}, name, site="large") for name in ("g", "h")]
    tiny = [table({"a": (20, 20, 3, 20)}, name, site="Tiny Clinic") for name in ("g", "h")]
    with pytest.warns(InputWarning, match="Withheld 1 of 2 strata, for every attribute") as caught:
        result = pool_small(pl.concat(large + tiny))
    assert_frame_equal(result, pl.concat(large))
    assert "Tiny" not in str(caught[0].message)


def test_a_table_that_is_too_small_is_withheld_whole():
    counts = table({"a": 2, "b": 3})
    with pytest.warns(InputWarning, match="Withheld the whole table"):
        assert_frame_equal(pool_small(counts), counts.clear())


def test_the_warning_points_at_the_callers_line():
    counts = table({"a": 2})
    with pytest.warns(InputWarning, match="Withheld") as caught:
        pl.concat([pool_small(counts), counts.fair.pool_small()])
    assert [warning.filename for warning in caught] == [__file__] * 2


def test_an_empty_table_gives_an_empty_table():
    counts = table({"a": 2}, site="x", model="m", threshold=0.5).clear()
    assert_frame_equal(pool_small(counts), counts)


def test_lazy_in_is_lazy_out():
    counts = table({"a": 50, "b": 6, "c": 6})
    assert_frame_equal(counts.lazy().fair.pool_small().collect(), pool_small(counts))


def test_rows_with_equal_keys_are_added_up_first():
    half = table({"a": 6, "b": 7})
    assert sizes(pool_small(pl.concat([half, half]))) == {"a": 48, "b": 56}


@pytest.mark.parametrize("name", ["stratum", "set", "pool", "cells", "*"])
def test_a_stratum_may_have_any_name(name):
    counts = table({"a": 6, "b": 6}, **{name: 2020})
    assert pool_small(counts).row(0)[:4] == (2020, "g", "pooled: a, b", 48)


def test_weighted_pools_equal_the_counts_of_relabelled_rows(glaucoma):
    rows = glaucoma.head(1500).with_columns(w=pl.col("age") / 70)
    options = {"y_true": "surgery", "y_score": "risk_a", "threshold": 0.2, "weight": "w"}
    result = pool_small(rows.fair.counts(sensitive="race", **options))
    labels = {name: label for label in result["group"] for name in members(label)}
    assert any(label.startswith(POOLED) for label in result["group"].drop_nulls())
    relabelled = rows.fair.counts(sensitive=pl.col("race").replace_strict(labels), **options)
    assert_frame_equal(result, relabelled)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"threshold": [0.1, 0.2]}, "A sweep cannot be protected"),
        ({"sensitive": ["race", ("race", "sex")]}, "'race' and 'race & sex' cannot"),
        ({"sensitive": [("race", "sex"), ("site", "sex")]}, "divide the patients by 'sex'"),
        ({"cluster": "patient_id"}, "may be one patient"),
    ],
)
def test_rows_that_can_be_subtracted_are_refused(glaucoma, options, reason):
    given = {"y_true": "surgery", "y_score": "risk_a", "threshold": 0.2, "sensitive": "race"}
    with pytest.raises(InputError, match=reason):
        glaucoma.fair.counts(**given | options).fair.pool_small()


def test_an_intersection_alone_and_a_threshold_for_each_model_are_accepted(glaucoma):
    counts = glaucoma.fair.counts(
        y_true="surgery",
        y_score=["risk_a", "risk_b"],
        threshold={"risk_a": 0.2, "risk_b": 0.3},
        sensitive=[("race", "sex"), "age_group"],
    )
    assert_frame_equal(pool_small(counts), counts)


@pytest.mark.parametrize("second", [{"a": (20, 20, 17, 20, 3), "b": 20}, {"a": 20}])
def test_models_counted_on_different_rows_are_refused(second):
    counts = pl.concat([table({"a": 20, "b": 20}, model="x"), table(second, model="y")])
    with pytest.raises(InputError, match="counted on different rows"):
        pool_small(counts)


def test_a_table_whose_small_group_was_filtered_out_is_refused():
    counts = pl.concat([table({"a": 20, "b": 20}, "race"), table({"f": 21, "m": 22}, "sex")])
    with pytest.raises(InputError, match="totals differ by a small count"):
        pool_small(counts)


@pytest.mark.parametrize("min_count", [0, -1, 2.5, "11", True, None])
def test_min_count_must_be_a_whole_number(min_count):
    with pytest.raises(InputError, match="min_count= must be a whole number"):
        pool_small(table({"a": 20}), min_count=min_count)


@st.composite
def patients(draw):
    random, height = draw(st.randoms(use_true_random=True)), draw(st.integers(0, 600))

    def column(values):
        return random.choices(values, [random.random() ** 2 + 0.01 for _ in values], k=height)

    columns = {
        "site": column(["north", "south", None]),
        "g": column(["a", "b", "c, d", 'e"', "f", "g", None]),
        "h": column(["x", "y", None]),
        "y": column([0, 1, 0, 1, *[None] * draw(st.booleans())]),
        "p": column([0, 1]),
        "q": column([0, 1]),
    }
    return pl.DataFrame(
        columns, {name: pl.Int8 if name in "ypq" else pl.String for name in columns}
    )


@settings(max_examples=max(100, settings().max_examples))
@given(patients(), st.integers(1, 12))
def test_no_count_is_small_and_each_pool_is_exactly_its_members(rows, min_count):
    people = Counter()
    for row in rows.iter_rows(named=True):
        for model in "pq":
            cell = "excluded" if row["y"] is None else CELLS[3 - row["y"] - 2 * row[model]]
            for attribute in "gh":
                people[row["site"], model, attribute, row[attribute], cell] += 1
    totals = Counter()
    for (site, model, attribute, _, cell), count in people.items():
        totals[site, model, attribute, cell] += count
    withheld = {key[0] for key, count in totals.items() if count < min_count}

    counts = rows.fair.counts(
        y_true="y", y_pred=["p", "q"], sensitive=["g", "h"], by="site", incomplete="drop"
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = pool_small(counts, min_count=min_count)

    assert len(caught) == bool(withheld)
    assert result.schema == counts.schema
    shown = []
    for row in result.iter_rows(named=True):
        keys = [(row["site"], row["model"], row["attribute"], g) for g in members(row["group"])]
        shown += keys
        for cell in CELLS:
            assert row[cell] == 0 or row[cell] >= min_count
            assert row[cell] == sum(people[*key, cell] for key in keys)
    assert Counter(shown) == Counter({key[:4] for key in people if key[0] not in withheld})
    first, second = (result.filter(model=m).select("site", "attribute", "group") for m in "pq")
    assert_frame_equal(first, second)
    assert_frame_equal(pool_small(result, min_count=min_count), result)
    shuffled = counts.sort("site", "model", "attribute", "tp", nulls_last=True)
    with warnings.catch_warnings(action="ignore"):
        assert_frame_equal(pool_small(shuffled, min_count=min_count), result)


def test_a_column_with_an_ampersand_in_its_name_is_not_an_intersection():
    rows = pl.DataFrame({"y": 1, "A & E": ["yes", "no"], "E": ["u", "v"], "people": 20})
    options = {"y_true": "y", "y_pred": "y", "frequency": "people"}
    counts = rows.fair.counts(sensitive=["A & E", "E"], **options)
    assert counts.fair.pool_small().equals(counts)
    with pytest.raises(InputError) as caught:
        rows.fair.counts(sensitive=[("A & E", "E"), "E"], **options).fair.pool_small()
    assert caught.value.column == "E"
