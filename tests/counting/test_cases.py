"""Inputs that fairness tools get wrong, each with its right answer."""

import datetime as dt
import io
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from polars_fair import InputError
from tests import oracle
from tests.frames import refused, run

NAN = float("nan")
FIRST = pl.DataFrame({"y": [1, 0, 1, 0], "p": [1, 1, 0, 0], "g": ["a", "a", "b", "b"]})


def frame(**columns):
    return FIRST.with_columns(**{name: pl.Series(values) for name, values in columns.items()})


def groups_of(values):
    return pl.DataFrame({"g": values}).with_columns(y=1, p=1)


def sizes(way, data, **options):
    return run(way, data, "counts", **options).select("group", "n").rows()


@pytest.mark.parametrize(
    ("y", "p", "expected", "note"),
    [
        (
            [1, 0, 1, 0],
            [1, 1, 0, 0],
            (1, 2, 0, None),
            "no negative predictions in a; no positive predictions in b",
        ),
        ([1, 0, 1, 0], [1, 0, 0, 1], (0, 2, 1, 2), None),
        ([1, 0, 0, 0], [1, 0, 1, 0], (0, None, 0.5, 1), "no positive outcomes in b"),
        (
            [1, 0, 1, 0],
            [0, 0, 0, 0],
            (0, 0, 0, None),
            "the model flags nobody; no positive predictions in a; no positive predictions in b",
        ),
    ],
)
def test_small_tables_that_can_be_checked_by_eye(way, y, p, expected, note):
    result = run(way, frame(y=y, p=p))
    assert result.select(*oracle.METRICS, "note").rows() == [(*expected, note)]


@pytest.mark.parametrize("values", [["a", None, None, "a"], [1.5, NAN, None, 1.5]])
def test_null_and_nan_form_the_missing_group(way, values):
    assert sizes(way, frame(g=values)) == [(str(values[0]), 2), (None, 2)]


def test_null_and_the_texts_that_resemble_it_stay_four_groups(way):
    counts = run(way, frame(g=[None, "null", "None", ""]), "counts")
    assert counts["group"].to_list() == ["", "None", "null", None]
    parquet = io.BytesIO()
    counts.write_parquet(parquet)
    for stored in (pl.read_parquet(parquet.getvalue()), pl.read_csv(counts.write_csv().encode())):
        assert_frame_equal(stored.fair.compare(), counts.fair.compare())
        assert stored.fair.compare().height == 6


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
@pytest.mark.parametrize("y", [["Yes", "No", "YES", "no"], ["t", "F", "tRuE", "0"], list("yN1n")])
def test_text_outcomes_read_like_booleans(way, y, dtype):
    clean = FIRST.cast({"y": pl.Boolean, "p": pl.Boolean})
    assert_frame_equal(run(way, frame(y=y).cast({"y": dtype})), run(way, clean))


@pytest.mark.parametrize(
    ("y", "count"),
    [
        ([1, -1, 1, -1], "2 rows"),
        (pl.Series([1, -1, 1, -128], dtype=pl.Int8), "2 rows"),
        ([2, 1, 2, 1], "2 rows"),
        ([1, 0, 2, 0], "1 row"),
        ([1, 0, 257, 256], "2 rows"),
        ([1.0, 0.0, 0.5, float("inf")], "2 rows"),
        (["yes", "no", "maybe", "no"], "1 row"),
    ],
)
def test_another_coding_of_the_outcome_is_refused(way, y, count):
    with refused(way, "'y'", f"in {count}.", "labels="):
        run(way, frame(y=y), incomplete="drop")


def test_labels_recode_the_outcome_and_leave_the_prediction_alone(way):
    recoded = run(way, frame(y=[2, 1, 2, 1]), labels={2: True, 1: False})
    assert_frame_equal(recoded, run(way, FIRST))


def test_people_named_by_missing_are_in_no_rest(way):
    data = groups_of(["White"] * 4 + ["Black"] * 2 + ["Unknown"])
    result = run(way, data, missing=["Unknown"], versus="rest")
    assert result.select("group_1", "group_2", "n_1", "n_2").rows() == [
        ("Black", "non-Black", 2, 4),
        ("White", "non-White", 4, 2),
        (None, "all known", 1, 6),
    ]


def test_probabilities_as_predictions_point_to_the_score_arguments(way):
    with refused(way, "'p'", "3 rows", "y_score=", "threshold="):
        run(way, frame(p=[0.9, 0.2, 1.0, 0.4]))


@pytest.mark.parametrize("gap", [None, NAN])
@pytest.mark.parametrize(
    ("column", "options"), [("y", {}), ("p", {}), ("p", {"y_score": "p", "threshold": 0.5})]
)
def test_incomplete_rows_are_refused_or_reported(way, gap, column, options):
    data = frame(**{column: [1.0, gap, gap, 0.0]})
    with refused(way, f"'{column}'", "2 rows", 'incomplete="drop"'):
        run(way, data, **options)
    counts = run(way, data, "counts", incomplete="drop", **options)
    assert counts.select("n", "excluded").rows() == [(1, 1), (1, 1)]


@pytest.mark.parametrize(
    ("score", "threshold", "flagged"),
    [
        (pl.Series([0.7, 0.69], dtype=pl.Float32), 0.7, 1),
        (pl.Series([0.7, 0.69], dtype=pl.Float16), 0.7, 1),
        (pl.Series([0.7, 0.69]).cast(pl.Decimal(3, 2)), 0.7, 1),
        (pl.Series(range(1, 11)), 5, 6),
        (pl.Series(range(1, 11)), 4.5, 6),
    ],
)
def test_a_score_at_the_threshold_is_positive(way, score, threshold, flagged):
    data = pl.DataFrame({"s": score}).with_columns(y=1, g=pl.lit("a"))
    assert run(way, data, "counts", y_score="s", threshold=threshold)["tp"].item() == flagged
    sweep = run(way, data, "counts", y_score="s", threshold=[0, threshold])
    assert sweep["tp"].to_list() == [len(score), flagged]


@pytest.mark.parametrize("versus", ["pairs", "rest", "largest", {"g": "a"}])
def test_one_group_gets_a_row_with_a_note(way, versus):
    result = run(way, frame(g=["a"] * 4), versus=versus)
    assert result.drop("note", "gate_model").rows() == [
        ("g", "a", None, 4, 0, None, None, None, None, 0, 0, 2, None, 0, None)
    ]
    assert "to compare with" in result["note"].item()


@pytest.mark.parametrize("versus", ["pairs", "rest", "largest", {"g": "a"}])
@pytest.mark.parametrize("dtype", [pl.String, pl.Enum(["a", "b"])])
def test_no_rows_give_the_usual_schema(way, versus, dtype):
    data = FIRST.cast({"g": dtype})
    options = {"versus": versus, "confidence": 0.95, "adjust": "holm"}
    assert_frame_equal(run(way, data.clear(), **options), run(way, data, **options).clear())


def test_a_group_of_one_is_a_row_like_any_other(way):
    result = run(way, frame(g=["a", "b", "b", "b"]))
    assert result.select("n_1", "n_2", "independence").row(0) == (1, 3, pytest.approx(2 / 3))


def test_different_combinations_never_share_an_intersection_label(way):
    tricky = ["a & b", "c", "a", "b & c", "a &", "& b", "b", "&", "", '"a', 'b"', '"a & b"', " "]
    data = groups_of(tricky).join(pl.DataFrame({"h": tricky}), how="cross")
    counts = run(way, data, "counts", sensitive=[("g", "h")], exact_labels=True)
    assert counts["group"].n_unique() == data.height
    assert {'"a & b" & c', 'a & "b & c"', "a & b"} < set(counts["group"])


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([10, 2, -(2**63), 2**63 - 1], ["-9223372036854775808", "2", "10", "9223372036854775807"]),
        ([10.0, 2.0, 2.5, 2.25, -1.5], ["-1.5", "2", "2.25", "2.5", "10"]),
        (pl.Series([2.0, 0.5, 0.25], dtype=pl.Float16), ["0.25", "0.5", "2"]),
        (pl.Series([0.7, 0.1], dtype=pl.Float32), ["0.1", "0.7"]),
        ([True, False], ["false", "true"]),
        ([dt.date(2020, 10, 1), dt.date(1950, 2, 1)], ["1950-02-01", "2020-10-01"]),
        ([dt.datetime(2020, 1, 2, 3, 4)], ["2020-01-02T03:04:00"]),
        ([dt.datetime(2020, 1, 2, tzinfo=dt.UTC)], ["2020-01-02T00:00:00+00:00"]),
        ([dt.time(8, 30)], ["08:30:00"]),
        ([dt.timedelta(days=2)], ["P2D"]),
        (pl.Series(["10", "2"], dtype=pl.Categorical), ["2", "10"]),
        (pl.Series(["10", "2"], dtype=pl.Enum(["unused", "10", "2"])), ["2", "10"]),
        (pl.Series(["1.50", "10.00"]).cast(pl.Decimal(5, 2)), ["1.5", "10"]),
        ([None, None], [None]),
    ],
)
def test_attributes_of_every_type_get_labels_in_order(way, values, labels):
    data = groups_of(values)
    assert run(way, data, "counts")["group"].to_list() == labels
    as_stratum = run(way, data, "counts", by="g", sensitive="y")
    assert_frame_equal(as_stratum.select("g"), data.select("g").unique().sort("g"))


AWKWARD = [
    "n",
    "tp",
    "group",
    "attribute",
    "value",
    "len",
    "^x$",
    "*",
    "a b",
    "s0",
    "key",
    "{}",
    "",
]


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize(
    ("column", "argument"), [("y", "y_true"), ("p", "y_pred"), ("g", "sensitive")]
)
def test_input_columns_may_have_any_name(way, name, column, argument):
    data = pl.DataFrame({name if key == column else key: FIRST[key] for key in FIRST.columns})
    result = run(way, data, **{argument: name})
    assert_frame_equal(result.drop("attribute"), run(way, FIRST).drop("attribute"))


@pytest.mark.parametrize("name", ["len", "^x$", "*", "a b", "s0", "index", "value", "y "])
def test_strata_may_have_any_name_but_a_result_column(way, name):
    data = pl.DataFrame({**FIRST.to_dict(), name: [7] * 4})
    result = run(way, data, by=name)
    assert (result.columns[0], result.row(0)[0], result.height) == (name, 7, 1)
    assert run(way, data, "counts", by=name).fair.compare().equals(result)
    if name != "value":
        assert (
            result.fair.worst().columns[0]
            == result.fair.check(tolerance=0.1, confidence=None).columns[0]
            == name
        )


@pytest.mark.parametrize("name", ["n", "tp", "group", "attribute", "model", "note", "n_1", "w_tp"])
def test_a_stratum_named_like_a_result_column_is_refused(name):
    data = FIRST.with_columns(pl.lit(1).alias(name)).lazy()
    with pytest.raises(InputError, match=r"\.alias"):
        data.fair.audit(y_true="y", y_pred="p", sensitive="g", by=name)


def test_two_attributes_with_one_name_are_refused(way):
    with pytest.raises(InputError, match=r"'g'.*\.alias"):
        run(way, FIRST, sensitive=["g", pl.col("g") == "a"])


def test_a_bare_tuple_is_refused_with_both_spellings(way):
    with pytest.raises(InputError, match=r"\['g', 'y'\].*\[\('g', 'y'\)\]"):
        run(way, FIRST, sensitive=("g", "y"))


def test_sites_merge_to_the_same_pairs_in_either_order(way):
    north, south = (run(way, groups_of(g), "counts") for g in (["10", "9", None], ["10", "2"]))
    merged = pl.concat([north, south]).fair.compare()
    assert_frame_equal(merged, pl.concat([south, north]).fair.compare())
    assert merged.select("group_1", "group_2").rows()[:3] == [("2", "9"), ("2", "10"), ("2", None)]


def test_the_outcome_may_be_an_attribute(way):
    row = run(way, FIRST, sensitive="y").row(0, named=True)
    assert (row["independence"], row["equalized_odds"]) == (0, None)
    assert row["note"] == "no positive outcomes in 0; no negative outcomes in 1"


@pytest.mark.parametrize(
    ("options", "nearest"),
    [
        ({"sensitive": "rase"}, "race"),
        ({"sensitive": pl.col("Race") == "a"}, "race"),
        ({"metrics": ["equalised_odds"]}, "equalized_odds"),
        ({"versus": "rset"}, "rest"),
        ({"versus": {"rac": "a"}}, "race"),
    ],
)
def test_a_misspelt_name_gets_the_nearest_one(way, options, nearest):
    with pytest.raises(InputError, match=f"Did you mean '{nearest}'"):
        run(way, FIRST.rename({"g": "race"}), **{"sensitive": "race"} | options)


def test_a_reference_absent_from_one_stratum_leaves_the_others_alone(way):
    data = pl.concat([frame(site=[1] * 4), frame(site=[2] * 4, g=list("bbcc"))])
    result = run(way, data, by="site", versus={"g": "a"})
    assert result.select("site", "group_1", "group_2", "n_2", "independence").rows() == [
        (1, "b", "a", 2, 1.0),
        (2, "b", None, 0, None),
        (2, "c", None, 0, None),
    ]
    assert result["note"][1] == "the reference group a is absent here"


@pytest.mark.parametrize("dtype", [pl.Int64, pl.Float64, pl.String])
@pytest.mark.parametrize("way", ["eager", "streaming"])
def test_an_id_column_is_refused_while_it_is_being_read(way, dtype):
    data = pl.select(g=pl.int_range(1_000_000).cast(dtype), y=1, p=1)
    with refused(way, "'g'", "max_groups=1000"):
        run(way, data)


def test_forty_models_overflow_no_key(way):
    names = [f"p{k}" for k in range(40)]
    row = pl.int_range(pl.len())
    data = groups_of(list("abc") * 30).with_columns(
        y=row % 2, **{name: (row * (k + 1) // 7) % 2 for k, name in enumerate(names)}
    )
    data[5, "p39"] = None
    counts = run(way, data, "counts", y_pred=names, incomplete="drop")
    assert oracle.as_counts(counts) == oracle.counts(data.to_dicts(), [("g",)], models=names)
    assert counts["model"].unique(maintain_order=True).to_list() == names


@pytest.mark.parametrize("dtype", [pl.String, pl.Int64])
@pytest.mark.parametrize("width", [6, 12])
def test_a_wide_intersection_overflows_no_key(way, dtype, width):
    names = tuple(f"c{k}" for k in range(width))
    row = pl.int_range(pl.len())
    data = groups_of(["a"] * 200).with_columns(
        **{name: (row % (k + 2)).cast(dtype) for k, name in enumerate(names)}
    )
    attributes = [names, ("c3",), ("c5", "c0")]
    counts = run(way, data, "counts", sensitive=attributes)
    assert oracle.as_counts(counts) == oracle.counts(data.to_dicts(), attributes)


def test_a_plan_collected_again_sees_only_its_files_new_groups(tmp_path):
    path = tmp_path / "extract.csv"
    FIRST.write_csv(path)
    plan = pl.scan_csv(path).fair.counts(y_true="y", y_pred="p", sensitive="g", max_groups=3)
    assert plan.collect()["group"].to_list() == ["a", "b"]
    frame(g=list("cdeb")).head(3).write_csv(path)
    assert plan.collect().select("group", "n").rows() == [("c", 1), ("d", 1), ("e", 1)]


def test_both_zeros_are_one_group(way):
    assert sizes(way, groups_of([0.0, -0.0])) == [("0", 2)]
    assert run(way, groups_of([0.0, -0.0]), "counts", by="g", sensitive="y")["n"].to_list() == [2]


def test_frequencies_add_up_exactly_past_32_bits(way):
    data = frame(times=pl.Series([2**32 - 1, 2**32 - 1, 0, 1], dtype=pl.UInt32))
    assert sizes(way, data, frequency="times") == [("a", 2**33 - 2), ("b", 1)]


@pytest.mark.parametrize("bad", [-1.0, 1.5, None, NAN, float("inf"), 1e19])
def test_a_bad_frequency_is_refused(way, bad):
    with refused(way, "'times'", "1 row.", "frequency="):
        run(way, frame(times=[1.0, bad, 0.0, 3.0]), frequency="times")


@pytest.mark.parametrize("engine", ["streaming", "in-memory"])
@pytest.mark.parametrize("method", ["audit", "counts"])
@pytest.mark.parametrize("dtype", [pl.String, pl.Enum(["a", "b"])])
@pytest.mark.parametrize(
    "then",
    [
        lambda plan: plan.select("attribute"),
        lambda plan: plan.select(pl.len()),
        lambda plan: plan.head(1),
        lambda plan: plan.filter(pl.col("site")),
        lambda plan: plan.filter(pl.col("attribute") == "another"),
    ],
)
def test_later_steps_cannot_hide_bad_data(engine, method, dtype, then):
    data = frame(y=[1, 0, 1, None], site=[True, True, False, False]).cast({"g": dtype}).lazy()
    plan = getattr(data.fair, method)(y_true="y", y_pred="p", sensitive="g", by="site")
    with refused(engine, "'y'", "1 row"):
        then(plan).collect(engine=engine)


def test_audits_never_see_each_others_groups():
    labels = [[f"{k} {letter}" for letter in "ab"] for k in range(8)]
    plans = [groups_of(g).lazy().fair.counts(y_true="y", y_pred="p", sensitive="g") for g in labels]
    assert pl.concat(plans).collect()["group"].to_list() == [g for own in labels for g in own]
    with ThreadPoolExecutor(4) as pool:
        assert [
            counts["group"].to_list() for counts in pool.map(pl.LazyFrame.collect, plans)
        ] == labels


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        ({"tp": -1, "n": pl.col("n") - pl.col("tp") - 1}, "negative"),
        ({"excluded": None}, "null count"),
        ({"n": pl.col("n") + 1}, "not tp + fp + fn + tn in 2 rows"),
        ({"attribute": None}, "null attribute"),
    ],
)
def test_damaged_counts_are_refused(damage, fault):
    counts = run("eager", FIRST, "counts").with_columns(**damage)
    with refused("eager", fault):
        counts.fair.compare()
    with refused("streaming", fault):
        counts.lazy().fair.rates().head(1).collect()


def test_counts_whose_groups_were_read_as_numbers_are_refused():
    text = run("eager", frame(g=["007", "007", "7", "7"]), "counts").write_csv()
    with pytest.raises(InputError, match=r"'group'.*read_counts"):
        pl.read_csv(text.encode()).lazy().fair.compare()
