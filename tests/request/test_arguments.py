"""The forms that the arguments of `counts` take, and the ones that it refuses."""

import traceback

import numpy as np
import pandas as pd
import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal

import polars_fair
from polars_fair import InputError
from tests.frames import refused, run

DATA = pl.DataFrame(
    {
        "y": [1, 0, 1, 0],
        "p": [1, 1, 0, 0],
        "s": [0.9, 0.6, 0.4, 0.1],
        "g": ["a", "a", "b", "b"],
        "h": ["x", "z", "x", None],
        "k": [1, 1, 2, -9],
    }
)


def attributes(way, **options):
    return run(way, DATA, "counts", **options)["attribute"].unique(maintain_order=True).to_list()


def test_the_counts_table_has_stored_format_2(way):
    counts = run(
        way, DATA, "counts", y_score=["s"], threshold=0.5, by=pl.col("k").cast(pl.Int8), weight="s"
    )
    assert counts.schema == pl.Schema(
        {"k": pl.Int8, "model": pl.String, "threshold": pl.Float64}
        | dict.fromkeys(["attribute", "group"], pl.String)
        | dict.fromkeys(["n", "tp", "fp", "fn", "tn", "excluded", "excluded_positives"], pl.Int64)
        | {f"{w}_{cell}": pl.Float64 for w in ("w", "w2") for cell in ("tp", "fp", "fn", "tn")}
        | {"w_max": pl.Float64}
    )


def test_attributes_come_in_the_callers_order(way):
    sensitive = ["k", ("h", "g"), cs.string(), (pl.col("s") > 0.5).alias("high")]
    assert attributes(way, sensitive=sensitive) == ["k", "h & g", "g", "h", "high"]
    assert attributes(way, sensitive=pl.col("k", "p") > 0) == ["k", "p"]


def test_intersect_adds_what_is_not_listed_already(way):
    assert attributes(way, sensitive=["g", "h", "k", ("k", "g")], intersect=3) == [
        *("g", "h", "k", "k & g"),
        *("g & h", "h & k", "g & h & k"),
    ]


def test_missing_names_values_of_any_type_and_reaches_intersections(way):
    counts = run(way, DATA, "counts", sensitive=["k", ("g", "h")], missing=[-9.0, "z"])
    assert counts.select("group", "n").rows() == [
        *[("1", 2), ("2", 1), (None, 1)],
        *[("a & x", 1), ("b & x", 1), (None, 2)],
    ]


@pytest.mark.parametrize("wrap", [np.array, pl.Series, pd.Series, np.ma.array])
def test_an_eager_prediction_may_be_an_array(wrap):
    assert_frame_equal(run("eager", DATA, y_pred=wrap([1, 1, 0, 0])), run("eager", DATA))


def test_an_array_lines_up_with_a_large_frame():
    large = pl.concat([DATA] * 30_000)
    from_array = run("eager", large, y_pred=large["p"].to_numpy())
    assert_frame_equal(from_array, run("eager", large))


def test_masked_predictions_are_incomplete():
    with refused("eager", "null or NaN in 1 row"):
        run("eager", DATA, y_pred=np.ma.array([1, 1, 0, 0], mask=[0, 1, 0, 0]))


def test_constants_stand_for_every_row(way):
    counts = run(way, DATA, "counts", y_true=pl.lit(1), y_pred=pl.lit(0), sensitive=pl.lit("all"))
    assert counts.select("group", "fn").rows() == [("all", 4)]


def test_each_model_may_have_its_own_thresholds(way):
    counts = run(
        way,
        DATA.with_columns(g=pl.lit("all")),
        "counts",
        y_score={"new": "s", "old": 1 - pl.col("s")},
        threshold={"old": np.float64(0.8), "new": np.array([0.5, 0.2, 0.5])},
    )
    assert counts.select("model", "threshold", "tp", "fp").rows() == [
        ("new", 0.2, 2, 1),
        ("new", 0.5, 1, 1),
        ("old", 0.8, 0, 1),
    ]


@pytest.mark.parametrize(
    ("values", "coding"),
    [
        (["Died", "Alive", "Died", "Unknown"], {"Died": True, "Alive": False, "Unknown": None}),
        (["2", "1", "2", None], {2: True, 1: False}),
        ([2, 1, 2, 9], {"2": 1, "1": 0, "9": None}),
        (pl.Series([0.1, 0.2, 0.1, None], dtype=pl.Float32), {0.1: True, 0.2: False}),
        (pl.Series([1, 0, 1, None], dtype=pl.UInt8), {1: True, 0: False, -1: None, 999: None}),
        (["x", None, "x", "?"], {"x": True, None: False, "?": None}),
    ],
)
@pytest.mark.parametrize(("column", "option"), [("y", "labels"), ("p", "pred_labels")])
def test_a_coding_applies_to_its_own_column(way, values, coding, column, option):
    coded = DATA.with_columns(pl.Series(column, values))
    plain = DATA.with_columns(pl.Series(column, [1, 0, 1, None]))
    assert_frame_equal(
        run(way, coded, "counts", incomplete="drop", **{option: coding}),
        run(way, plain, "counts", incomplete="drop"),
    )


def test_a_coding_replaces_the_defaults(way):
    with refused(way, "'y'", "2 rows", "List every value in labels="):
        run(way, DATA, labels={1: True, 2: False})


def test_one_error_reports_every_faulty_column_and_quotes_no_cell(way):
    data = DATA.with_columns(
        y=pl.Series(["yes", "Jane Doe", None, "no"]), p=pl.Series([1, 31337, None, None])
    )
    pieces = ("'y'", "1 row", "'y'", "1 row", "'p'", "1 row", "'p'", "2 rows", "'k'", "1 row")
    with refused(way, *pieces) as caught:
        run(way, data, weight="k")
    assert "Jane" not in str(caught.value)
    assert "31337" not in str(caught.value)


@pytest.mark.parametrize("bad", [-0.1, None, float("inf"), float("nan")])
def test_a_bad_weight_is_refused(way, bad):
    with refused(way, "'w'", "1 row.", "weight="):
        run(way, DATA.with_columns(w=pl.Series([1.0, 0.0, bad, 2.0])), weight="w")


def test_a_null_patient_id_is_refused(way):
    with refused(way, "'h'", "1 row.", "cluster="):
        run(way, DATA, cluster="h")


def test_a_group_of_nobody_gives_no_row(way):
    counts = run(way, DATA, "counts", frequency=pl.col("p") * 3)
    assert counts.select("group", "n").rows() == [("a", 6)]


@pytest.mark.parametrize("dtype", [pl.String, pl.Int64, pl.Enum(list("0123456789"))])
def test_max_groups_holds_columns_and_not_their_intersections(way, dtype):
    row = pl.int_range(9)
    data = pl.select(y=1, p=1, g=(row % 3).cast(pl.String).cast(dtype), h=row // 3)
    assert run(way, data, "counts", sensitive=[("g", "h")], max_groups=3).height == 9
    with refused(way, "'g'", "max_groups=2", "'h'"):
        run(way, data, sensitive=[("g", "h")], max_groups=2)


def test_the_most_groups_allowed_are_all_kept():
    data = pl.select(y=1, p=1, g=pl.int_range(60_000).cast(pl.String))
    assert run("streaming", data, "counts", max_groups=60_000)["group"].equals(data["g"])


def test_the_last_text_code_is_never_taken_for_null():
    data = pl.select(y=1, p=1, g=pl.int_range(65_536).cast(pl.String))
    for height in (65_535, 65_536):
        with refused("eager", "'g'", "max_groups"):
            run("eager", data.head(height), "counts", max_groups=60_000)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y_pred": None}, "either y_pred"),
        ({"y_score": "s", "y_pred": "p", "threshold": 0.5}, "either y_pred"),
        ({"y_score": "s"}, "no default"),
        ({"threshold": 0.5}, "applies to a score"),
        ({"y_score": "s", "threshold": float("nan")}, "threshold="),
        ({"y_score": "s", "threshold": "0.5"}, "threshold="),
        ({"y_score": "s", "threshold": []}, "threshold="),
        ({"y_score": ["s"], "threshold": {"t": 0.5}}, "one entry for each model"),
        ({"y_score": "g", "threshold": 0.5}, "not a number"),
        ({"y_score": "s", "threshold": 0.5, "pred_labels": {1: True}}, "pred_labels="),
        ({"y_pred": []}, "at least one model"),
        ({"y_pred": ["p", "p"]}, "both named 'p'"),
        ({"y_pred": [1, 1, 0, 0]}, "pl.Series"),
        ({"y_pred": {1: "p"}}, "must be text"),
        ({"y_pred": cs.numeric()}, "needs one column"),
        ({"y_pred": pl.col("p").drop_nulls()}, "number of rows"),
        ({"y_pred": np.zeros(3)}, "shape"),
        ({"y_pred": np.zeros((4, 2))}, "shape"),
        ({"y_true": pl.col("y").cast(pl.Date)}, "is Date"),
        ({"sensitive": []}, "at least one column"),
        ({"sensitive": cs.temporal()}, "matches no column"),
        ({"sensitive": [["g", "h"]]}, "as a tuple"),
        ({"sensitive": [("g", "g")]}, "twice"),
        ({"sensitive": ["g", "g"]}, "both named"),
        ({"sensitive": pl.struct("g")}, "is Struct"),
        ({"sensitive": 3}, "not int"),
        ({"by": ["k", "k"]}, "twice"),
        ({"intersect": True}, "intersect="),
        ({"labels": {"yes": True}}, "column's own values"),
        ({"labels": {1: "yes"}}, "True, False or None"),
        ({"labels": {1: True, "1": False}}, "two meanings"),
        ({"labels": [0, 1]}, "takes a dict"),
        ({"missing": {"g": "a"}}, "missing="),
        ({"incomplete": "skip"}, "'raise', 'drop'"),
        ({"max_groups": 60_001}, "max_groups="),
        ({"frequency": "g"}, "not a number"),
    ],
)
def test_a_bad_argument_is_refused_at_the_call(options, message):
    with pytest.raises(InputError, match=message):
        run("eager", DATA, "counts", **options)


def test_a_lazy_frame_takes_no_array():
    with pytest.raises(InputError, match="eager"):
        run("streaming", DATA, y_pred=np.zeros(4))


def test_another_kind_of_frame_is_pointed_to_scan():
    with pytest.raises(InputError, match="scan"):
        polars_fair.counts(DATA.to_arrow(), y_true="y", y_pred="p", sensitive="g")


def test_an_array_of_mixed_types_is_refused_without_quoting_it():
    with pytest.raises(InputError, match="mixes values") as caught:
        run("eager", DATA, y_score=pd.Series([0.3, "Jane Doe", 0.2, 0.1]), threshold=0.5)
    assert "Jane" not in "".join(traceback.format_exception(caught.value, limit=0))


def test_a_numeric_id_is_stopped_while_weighted_rows_are_read():
    data = pl.select(g=pl.int_range(2_000_000), y=1, p=1)
    with refused("streaming", "'g'", "max_groups="):
        run("streaming", data, weight="y")
