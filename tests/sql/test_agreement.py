"""Each database gives the tables that Polars gives on the same rows."""

import math
import re
from datetime import date, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import polars_fair
from polars_fair.request.grid import edges_of
from tests.frames import VALUES

SCORED = {"y_true": "y", "y_score": "s", "sensitive": "g"}


def agreed(warehouse, rows, method="counts", ways=("plain",), **options):
    """The result, which each way of connecting must give. Or the error, which each must raise."""
    held, function = warehouse.load(rows), getattr(polars_fair.sql, method)
    try:
        expected = getattr(polars_fair, method)(held, **options)
    except polars_fair.InputError as error:
        with pytest.raises(polars_fair.InputError, match=f"^{re.escape(str(error))}$"):
            function(warehouse.url, table="cohort", **options)
        return error
    for way in ways:
        with getattr(warehouse, way)() as connection:
            assert_frame_equal(
                function(connection, table="cohort", **options), expected, rel_tol=1e-12
            )
    return expected


@st.composite
def calls(draw):
    random = draw(st.randoms(use_true_random=True))
    height = random.randint(30, 200)
    rows = pl.DataFrame(
        pl.Series(name, random.choices(values, k=height), dtype)
        for name, (values, dtype) in VALUES.items()
    )
    rows = rows.cast(
        {
            "s": random.choice([pl.Float32, pl.Float64]),
            "y": random.choice([pl.String, pl.Float64, pl.Int16]),
        }
    )
    sweep = [step / 20 for step in range(21)]
    method, models = random.choice(
        [
            *[("counts", {"y_pred": "p"})] * 2,
            ("counts", {"y_score": "s", "threshold": 0.7, "y_true": None}),
            ("counts", {"y_score": "s", "threshold": [0.3, 0.7], "score_range": (0.1, 0.95)}),
            ("counts", {"y_score": {"a": "s", "b": "w"}, "threshold": {"a": sweep, "b": [0.1, 1]}}),
            ("counts", {"y_pred": {f"model {k}": "pqb"[k % 3] for k in range(7)}}),
            ("counts", {"y_pred": "k", "pred_labels": {1: True, 2: False, 7: None, None: False}}),
            ("score_counts", {"y_score": "s"}),
            ("score_counts", {"y_score": ["s", "w"], "score_range": (0, 2)}),
        ]
    )
    sampling = {"frequency": "times", "weight": "w", "cluster": "patient"}
    options = {"y_true": "y", **models} | {
        k: v for k, v in sampling.items() if random.random() < 0.4
    }
    options["sensitive"] = [
        *{tuple(random.sample("ghkbf", random.randint(1, 3))): 0 for _ in range(3)}
    ]
    options["by"] = random.sample(["site", "year", "f", "k", "q"], random.randint(0, 2))
    options["missing"] = random.sample(["Unknown", "a", 7, 0], random.randint(0, 2))
    return rows, method, options | {"incomplete": random.choice(["drop"] * 5 + ["raise"])}


@given(call=calls())
def test_random_calls_give_equal_tables_through_every_kind_of_connection(warehouse, call):
    rows, method, options = call
    ways = ("plain", "adbc", "alchemy")
    agreed(warehouse, rows, method, ways, **options)


def test_the_diabetes_data_gives_the_same_audit(warehouse, public_data):
    rows = pl.read_parquet(public_data / "diabetes.parquet").with_columns(
        pl.col("patient_nbr").cast(pl.Int64)
    )
    options = {"y_true": "readmitted", "y_score": "score", "threshold": 0.15, "confidence": 0.95}
    options |= {"sensitive": ["race", "gender"], "cluster": "patient_nbr", "standardize": "age"}
    assert agreed(warehouse, rows, "audit", ("adbc",), **options).height > 10


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32])
def test_a_score_on_or_just_below_any_edge_gets_its_bin(warehouse, dtype):
    edges = edges_of((0.0, 1.0))
    scores = pl.Series([*edges, *(math.nextafter(edge, 0) for edge in edges)]).cast(dtype)
    table = agreed(
        warehouse, pl.DataFrame({"s": scores, "y": 1, "g": "a"}), "score_counts", **SCORED
    )
    assert table.height > 2_000


@pytest.mark.parametrize(
    ("scores", "options", "words"),
    [
        ([0.1, None], {}, "null or NaN"),
        ([0.1, math.nan], {}, "null or NaN"),
        ([0.1, 30.0], {"incomplete": "drop"}, "outside 0 to 1"),
        ([0.1, math.inf], {"score_range": (0, 1)}, "outside"),
        ([12.5, 30.5, 999.0], {"threshold": 20}, "placeholder"),
    ],
)
def test_the_safeguards_on_scores_give_the_same_sentences(warehouse, scores, options, words):
    rows = pl.DataFrame({"s": scores, "y": 1, "g": "a"})
    assert words in str(agreed(warehouse, rows, **SCORED, **{"threshold": 0.2} | options))


def test_nan_is_excluded_and_infinity_counts_in_an_open_range(warehouse):
    rows = pl.DataFrame({"s": [math.nan, math.inf, -math.inf], "y": 1, "g": "a"})
    options = {"threshold": 0.2, "score_range": (-math.inf, math.inf), "incomplete": "drop"}
    assert agreed(warehouse, rows, **SCORED, **options)["tp", "fn", "excluded"].row(0) == (1, 1, 1)


def test_large_frequencies_do_not_overflow_and_bad_ones_are_refused(warehouse):
    rows = pl.DataFrame(
        {"s": 0.5, "y": 1, "g": "a", "k": pl.Series([2**31 - 1] * 3, dtype=pl.Int32)}
    )
    options = SCORED | {"threshold": 0.2, "frequency": "k"}
    assert agreed(warehouse, rows, **options, weight="k")["n"].item() == 3 * (2**31 - 1)
    assert "fractional" in str(agreed(warehouse, rows.with_columns(k=1.5), **options))


@pytest.mark.parametrize(
    "ids",
    [
        [0, -5, 2**31 - 1, 2**62, -(2**63), 1_000_003],
        [123.0, -7.0, 2.0**53],
        ["123", " 007", "+5.00", "-8", "", "MRN-0042", "é☃", "a" * 30, "1e5", "9" * 38, "9" * 39],
    ],
    ids=["whole", "floats", "text"],
)
def test_an_id_gets_the_bucket_that_polars_gives_it(warehouse, ids):
    rows = pl.DataFrame({"id": ids, "g": [f"g{k}" for k in range(len(ids))], "y": 1, "s": 0.5})
    options = SCORED | {"threshold": 0.2, "cluster": "id"}
    if warehouse.kind == "sqlite" and rows.schema["id"] == pl.String:
        warehouse.load(rows)
        with pytest.raises(polars_fair.InputError, match=r"'id'.*sqlite.*whole number"):
            polars_fair.sql.counts(warehouse.url, table="cohort", **options)
    else:
        assert agreed(warehouse, rows, **options)["cluster_bucket"].n_unique() > 1


def test_dates_and_times_are_labels_and_strata(warehouse):
    times = [datetime(2025, 3, 1, 8, 30), datetime(2025, 3, 2), None]
    rows = pl.DataFrame({"at": times, "day": [date(2025, 1, 1), None, None], "y": 1, "p": 0})
    rows = rows.with_columns(utc=pl.col("at").dt.replace_time_zone("UTC"))
    options = {
        "y_true": "y",
        "y_pred": "p",
        "sensitive": ["at", "utc", "day"],
        "by": ["day", "utc"],
    }
    agreed(warehouse, rows, ways=("plain", "adbc"), **options)


def test_decimals_are_compared_and_labelled_exactly(warehouse):
    warehouse.run(
        "CREATE TABLE cohort (s DECIMAL(6, 3), y DECIMAL(3, 1), g DECIMAL(20, 1))",
        "INSERT INTO cohort VALUES (0.7, 1, 999000011000000103), (0.699, 1, 999000011000000104)",
    )
    with warehouse.adbc() as connection:
        table = polars_fair.sql.counts(connection, table="cohort", **SCORED, threshold=0.7)
    assert table["group", "tp"].rows() == [("999000011000000103", 1), ("999000011000000104", 0)]


def test_a_collation_merges_no_labels(warehouse):
    collation = {"postgres": "loose", "duckdb": "NOCASE.NOACCENT", "sqlite": "RTRIM"}[
        warehouse.kind
    ]
    loose = "CREATE COLLATION IF NOT EXISTS loose "
    loose += "(provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
    warehouse.run(
        *([loose] if warehouse.kind == "postgres" else []),
        f"CREATE TABLE cohort (g TEXT COLLATE {collation}, y TEXT COLLATE {collation}, s REAL)",
        "INSERT INTO cohort VALUES ('e', 'x', 0.5), ('E', 'X', 0.5)",
        "INSERT INTO cohort VALUES ('é', 'x ', 0.5), ('e ', 'x', 0.5)",
    )
    options = {
        "threshold": 0.2,
        "exact_labels": True,
        "labels": {"x": True, "X": False, "x ": False},
    }
    table = polars_fair.sql.counts(warehouse.url, table="cohort", **SCORED, **options)
    assert dict(table["group", "tp"].rows()) == {"e": 1, "E": 0, "é": 0, "e ": 1}


def test_names_and_labels_stay_text(warehouse):
    odd = ["it's", 'a "b"', "50% %s %(x)s", "a.b; DROP TABLE cohort; --", "?:x $1 \\ {0}", "l\nm"]
    rows = pl.DataFrame(dict.fromkeys(odd, odd)).with_columns(s=0.5)
    labels = {text: index % 2 == 0 for index, text in enumerate(odd)}
    options = {"y_true": odd[0], "labels": labels, "sensitive": odd[1:5], "by": odd[5]}
    ways = ("plain", "adbc", "alchemy")
    options |= {"y_score": "s", "threshold": 0.2}
    expected = agreed(warehouse, rows, ways=ways, **options)
    with warehouse.plain() as connection:
        connection.execute('ALTER TABLE cohort RENAME TO "A.b; 5% ""c"""')
        found = polars_fair.sql.counts(connection, table='"A.b; 5% ""c"""', **options)
        connection.execute('DROP TABLE "A.b; 5% ""c"""')
    assert_frame_equal(found, expected)


def test_an_empty_table_gives_an_empty_one(warehouse):
    rows = pl.DataFrame({"s": [0.5], "y": 1, "g": "a"}).clear()
    assert agreed(warehouse, rows, ways=("plain", "adbc"), **SCORED, threshold=0.2).is_empty()


def test_a_query_stands_in_for_a_table_and_names_match_in_any_case(warehouse):
    warehouse.load(pl.DataFrame({"s": [0.5, 0.1, 0.9], "y": 1, "g": ["a;", "a;", "b"]}))
    select = "WITH own AS (SELECT * FROM cohort WHERE g = 'a;') SELECT * FROM own; -- the end"
    table = polars_fair.sql.counts(
        warehouse.url, select=select, **SCORED | {"sensitive": "G"}, threshold=0.2
    )
    assert table["attribute", "tp", "fn"].rows() == [("G", 1, 1)]
