"""Awkward inputs give on Spark what they give on Polars, and the answer known beforehand."""

from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pytest

from tests.oracle import METRICS
from tests.spark.engines import agreed, refusal

NAN, INF = float("nan"), float("inf")
BASE = pl.DataFrame({"y": [1, 0, 1, 0], "p": [1, 1, 0, 0], "g": ["a", "a", "b", "b"]})


def rows(**columns):
    return BASE.with_columns(pl.Series(name, values) for name, values in columns.items())


def groups(table):
    named = table.group_by("attribute", maintain_order=True).agg("group")
    return dict(named.iter_rows())


@pytest.mark.parametrize(
    ("frame", "options", "expected"),
    [
        (BASE, {}, (1, 2, 0, None)),
        (rows(p=[1, 0, 0, 1]), {}, (0, 2, 1, 2)),
        (rows(y=[1, 0, 0, 0], p=[1, 0, 1, 0]), {}, (0, None, 0.5, 1)),
        (rows(p=[0, 0, 0, 0]), {}, (0, 0, 0, None)),
        (rows(y=["Yes", "nO", "T", "0"]), {}, (1, 2, 0, None)),
        (rows(y=[2, 1, 2, 1]), {"labels": {2: True, 1: False}}, (1, 2, 0, None)),
        (rows(g=["a"] * 4), {}, (None,) * 4),
        (BASE.head(3), {}, (1, None, 0.5, None)),
        (BASE, {"sensitive": "y"}, (0, None, 0, 2)),
    ],
)
def test_small_cohorts_have_their_known_metrics(spark, frame, options, expected):
    assert agreed(spark, frame, "audit", **options).select(METRICS).rows() == [expected]


def test_no_rows_give_the_usual_schema(spark):
    assert agreed(spark, BASE.clear(), "audit", by="p").is_empty()
    assert agreed(spark, BASE.clear(), weight="p", cluster="y").is_empty()


TYPED = rows(
    text=[None, "null", "None", ""],
    number=[10, 2, 2, None],
    real=[0.0, -0.0, NAN, None],
    single=pl.Series([0.7, 1e20, INF, 2.0], dtype=pl.Float32),
    money=pl.Series([Decimal("1.50"), Decimal(10), Decimal(2), None], dtype=pl.Decimal(9, 2)),
    flag=[True, False, None, True],
    day=[date(2020, 1, 2), date(1500, 1, 1), None, date(2020, 1, 2)],
    moment=[datetime(2021, 3, 14, hour, 30, tzinfo=UTC) for hour in (2, 2, 9, 23)],
    clock=[datetime(2021, 3, 14, hour, 30, 0, 500) for hour in (2, 2, 9, 23)],
    nothing=[None] * 4,
)
TYPES = TYPED.columns[3:]


def test_every_type_of_attribute_gets_the_same_labels(spark):
    found = groups(agreed(spark, TYPED, sensitive=[*TYPES, ("day", "money", "real")]))
    assert found["text"] == ["", "None", "null", None]
    assert found["number"] == ["2", "10", None]
    assert found["real"] == ["0", None]
    assert found["money"] == ["1.5", "2", "10", None]
    assert found["clock"][0] == "2021-03-14T02:30:00.000500"


def test_every_type_of_stratum_keeps_its_type(spark):
    assert agreed(spark, TYPED, by=TYPES).select(TYPES).schema == TYPED.select(TYPES).schema


def test_missing_values_of_every_type_are_one_group_in_a_patients_bucket(spark):
    twice = pl.concat([TYPED, BASE], how="diagonal").with_columns(patient=1)
    missing = [*TYPED.select(TYPES).row(0), "None", "0.7", "02", "2.0", "TRUE"]
    table = agreed(spark, twice, sensitive=TYPES, missing=missing, cluster="patient")
    unknown = table.filter(pl.col("group").is_null())
    assert unknown["n"].to_list() == [6, 6, 8, 5, 7, 7, 7, 6, 6, 8]
    assert (unknown["tp"] == 2).all()


def test_unknown_people_are_in_no_rest(spark):
    frame = rows(g=["a", "Unknown", "b", "b"])
    result = agreed(spark, frame, "audit", missing=["Unknown"], versus="rest")
    assert result.select("group_1", "n_2").rows() == [("a", 2), ("b", 1), (None, 3)]


def test_combinations_never_share_a_label(spark):
    frame = rows(g=["a & b", "a"] * 2, h=["c", "b & c"] * 2)
    assert agreed(spark, frame, sensitive=[("g", "h")]).height == 2


def test_scores_are_compared_in_their_own_type(spark):
    frame = rows(
        single=pl.Series([0.7, 0.69, INF, -INF], dtype=pl.Float32),
        whole=[5, 4, 10, 1],
        exact=pl.Series(["0.7", "0.69", "1", "0"]).cast(pl.Decimal(38, 18)),
        flag=[True, False, True, False],
        zero=[-0.0, -1e-300, 0.0, -1.0],
    )
    threshold = {"single": [0.7, 0.70000001], "whole": [4.5, 5], "exact": 0.7, "flag": 1, "zero": 0}
    table = agreed(
        spark, frame, y_score=list(threshold), threshold=threshold, score_range=(-INF, INF)
    )
    assert table.select("tp", "fp", "fn", "tn").unique().rows() == [(1, 0, 0, 1)]


def test_a_long_sweep_agrees(spark, glaucoma):
    sweep = [step / 200 for step in range(201)]
    options = {"y_true": "surgery", "sensitive": "race", "y_score": "risk_b"}
    assert agreed(spark, glaucoma.head(2000), threshold=sweep, **options).height == 201 * 5


@pytest.mark.parametrize(
    ("values", "coding"),
    [
        (["Died", "Alive", "Unknown", None], {"Died": True, "Alive": False, "Unknown": None}),
        (["1", "it's \\ %", "1", None], {1: True, "it's \\ %": False, None: False}),
        ([2**62 + 1, 2**62, -1, None], {2**62 + 1: True, str(2**62): False, -1.0: None}),
        (pl.Series([0.7, -0.0, NAN, 3], dtype=pl.Float32), {0.7: True, 0: False, NAN: False, 3: 1}),
        (pl.Series(["2.5", "1", "1", None]).cast(pl.Decimal(3, 1)), {2.5: True, 1: False, 500: 1}),
        ([True, False, False, None], {"true": False, False: True}),
        (pl.Series([1, 2, 2, None], dtype=pl.Int8), {1: True, 2: False, 1.5: None, 300: True}),
    ],
)
def test_codings_mean_the_same(spark, values, coding):
    frame = rows(y=values, p=values).with_columns(pl.col("p").reverse())
    table = agreed(spark, frame, labels=coding, pred_labels=coding, incomplete="drop")
    assert table["n"].sum() + table["excluded"].sum() == 4


INCOMPLETE = rows(y=[1.0, NAN, None, -0.0], s=[NAN, 0.1, 0.9, 0.2], t=[None] * 4)


def test_incomplete_rows_are_counted_when_dropped(spark):
    table = agreed(spark, INCOMPLETE, y_score="s", threshold=0.5, incomplete="drop")
    assert table.select("n", "tn", "excluded").rows() == [(0, 0, 2), (1, 1, 1)]


@pytest.mark.parametrize("ansi", ["true", "false"])
@pytest.mark.parametrize(
    ("frame", "options", "pieces"),
    [
        (
            rows(y=[-1, 1, 2, 257], p=[0.1, 0.9, INF, None], q=["yes ", "Doe", "n", None]),
            {"y_pred": ["p", "q"], "sensitive": ["g", "q"]},
            ["in 3 rows. Say what each value means with labels=", "y_score=", "NaN in 1 row."],
        ),
        (
            INCOMPLETE,
            {"y_score": ["s", "t"], "threshold": [i / 40 for i in range(40)]},
            ["(y_true) is null or NaN in 2 rows", "'s' (y_score) is null or NaN in 1 row"],
        ),
        (
            rows(f=[-1.0, 0.5, NAN, 1e300], w=[-1.0, INF, None, 0.0], c=[1.0, NAN, None, 2.0]),
            {"frequency": "f", "weight": "w", "cluster": "c", "y_pred": ["p", "y"]},
            ["too large in 4 rows", "not finite in 3 rows", "(cluster) is null in 2 rows"],
        ),
    ],
)
def test_bad_values_get_the_same_sentences(spark, configure, ansi, frame, options, pieces):
    configure("spark.sql.ansi.enabled", ansi)
    sentence = refusal(spark, frame, **options)
    assert [piece for piece in pieces if piece not in sentence] == []


def test_a_column_of_bare_nulls_is_refused_in_every_role(spark):
    roles = dict.fromkeys(["y_true", "y_pred", "frequency", "weight", "cluster"], "t")
    assert refusal(spark, INCOMPLETE, **roles).count("in 4 rows") == 5


@pytest.mark.parametrize(
    ("options", "piece"),
    [
        ({"sensitive": ("g", "p")}, "bare tuple"),
        ({"sensitive": ["g", "g"]}, "both named"),
        ({"sensitive": "G"}, "Did you mean 'g'?"),
        ({"metrics": "sufficency"}, "Did you mean 'sufficiency'?"),
        ({"by": "n"}, "name of a result column"),
        ({"by": "note"}, "name of a result column"),
        ({"y_score": "g", "threshold": 1}, "String, not a number"),
        ({"y_score": "p"}, "needs threshold="),
        ({"y_true": "day"}, "is Date"),
        ({"sensitive": "raw"}, "is Binary"),
        ({"labels": {"Died": True}}, "own values as keys"),
        ({"versus": {"race": "White"}}, "race"),
        ({"versus": {"g": "c"}}, "'a', 'b'"),
    ],
)
def test_bad_arguments_get_the_same_sentences(spark, options, piece):
    frame = BASE.with_columns(n=1, note=1, day=date(2020, 1, 1), raw=b"x")
    assert piece in refusal(spark, frame, "audit", **options)


def test_any_column_name_works(spark):
    names = ["n", "tp", "group", "attribute", "value", "len", "^x$", "*", "a b", "a.b", "`a`", "G"]
    names += ["slot", "c0", "a0", "{x}"]
    frame = pl.DataFrame({name: BASE["g"] + str(index) for index, name in enumerate(names)})
    frame = frame.hstack(BASE.rename({"y": "^y.*$", "p": "p.`"}))
    options = {"y_true": "^y.*$", "y_pred": "p.`", "by": ["*", "a.b", "slot"]}
    found = groups(agreed(spark, frame, sensitive=names, **options))
    assert found == {name: [f"a{index}", f"b{index}"] for index, name in enumerate(names)}


def test_a_reference_may_be_absent_from_a_stratum(spark):
    frame = pl.concat([rows(site=[1] * 4), rows(site=[2] * 4).tail(2)])
    result = agreed(spark, frame, "audit", by="site", versus={"g": "a"}, confidence=0.9)
    assert result.select("site", "n_2").rows() == [(1, 2), (2, 0)]


def test_many_models_and_many_attributes_overflow_nothing(spark):
    row = pl.int_range(4)
    models = {f"p{i}": (row + i) % 3 % 2 for i in range(40)}
    columns = {f"g{i}": (row // (1 + i % 3)).cast(pl.String) for i in range(70)}
    frame = BASE.with_columns(**models, **columns)
    sensitive = [*columns, tuple(columns)[:6]]
    table = agreed(spark, frame, y_pred=list(models), sensitive=sensitive)
    assert table["n"].sum() == 4 * 40 * 71


@pytest.mark.parametrize("ansi", ["true", "false"])
def test_frequencies_are_exact_however_large(spark, configure, ansi):
    configure("spark.sql.ansi.enabled", ansi)
    frame = pl.concat([rows(f=[2**53, 2**32 + 1, 0, 0]), rows(f=[1, 2**32, 0, 0])])
    table = agreed(spark, frame, frequency="f")
    assert table.select("group", "tp", "fp").rows() == [("a", 2**53 + 1, 2**33 + 1)]


@pytest.mark.parametrize("cluster", [None, "y"])
def test_max_groups_counts_labels_in_each_column(spark, cluster):
    frame = rows(g=["a", "b", "?", None], h=["x", "y", "z", "x"], k=[0.0, -0.0, NAN, 1.0])
    options = {"sensitive": [("g", "h"), "k"], "missing": "?", "cluster": cluster}
    assert agreed(spark, frame, max_groups=3, **options).n_unique(["attribute", "group"]) == 6
    assert refusal(spark, frame, max_groups=2, **options).count("max_groups=2") == 3


@pytest.mark.parametrize("more", [{}, {"cluster": "p"}])
def test_placeholder_scores_are_refused_or_excluded(spark, more):
    frame = rows(s=[0.9, -1.0, 0.1, 1 + 2e-16])
    options = {"y_score": "s", "threshold": [0.2, 0.5], "sensitive": ["g", "y"], **more}
    assert "outside 0 to 1 in 1 row" in refusal(spark, frame, **options)
    assert "in 1 row" in refusal(spark, frame, **options, score_range=(0, 1))
    counts = agreed(spark, frame, **options, score_range=(0, 1), incomplete="drop")
    assert counts["excluded"].sum() == 4


def test_a_missing_value_matches_another_spelling(spark):
    assert agreed(spark, BASE, missing=["a", "B"])["group"].to_list() == [None]
