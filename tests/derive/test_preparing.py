"""Bands, boxes, periods, and counts with no outcome."""

import json
from bisect import bisect_right
from datetime import date, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polars_fair
from polars_fair import InputError, bands, one_of
from tests import frames
from tests.frames import refused, run

numbers = st.sampled_from([-100, -2.5, -1, 0, 1e-05, 0.7, 2, 9, 10, 18, 100, 1e20])


@given(
    st.lists(numbers, min_size=1, unique=True).map(sorted),
    st.lists(numbers, min_size=1),
    frames.ways,
)
def test_bands_hold_their_lower_edge_and_come_in_numeric_order(edges, values, way):
    rows = pl.DataFrame({"g": [*map(float, values), float("nan"), None], "y": 1, "p": 1})
    banded = rows.select(bands("g", edges))["g"]
    assert banded.to_physical().to_list() == [*(bisect_right(edges, v) for v in values), None, None]
    counts = run(way, rows, "counts", sensitive=bands("g", edges))
    assert counts["group"].to_list() == banded.unique().sort(nulls_last=True).to_list()


@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float64, pl.Decimal(4, 2)])
def test_a_value_on_an_edge_is_in_the_upper_band_whatever_its_type(dtype):
    rows = pl.DataFrame({"x": ["0.69", "0.7"]}).cast(dtype)
    assert rows.select(bands("x", [0.7]))["x"].to_list() == ["(under 0.7)", "0.7 and over"]


@pytest.mark.parametrize("edges", [[], [40, 18], [18, 18], ["18"], [float("inf")]], ids=str)
def test_edges_must_ascend(edges):
    with pytest.raises(InputError):
        bands("age", edges)


def test_bands_of_text_are_an_error_that_quotes_no_cell():
    with pytest.raises(InputError, match="does not hold numbers") as caught:
        run("eager", pl.DataFrame({"g": "secret", "y": 1, "p": 1}), sensitive=bands("g", [1]))
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("yes", "no"),
    [
        (True, False),
        (1, 0),
        (1.0, float("nan")),
        ("Yes", "no"),
        ("X", ""),
        ("Checked", "Unchecked"),
    ],
)
def test_each_person_is_in_one_group(way, yes, no):
    rows = pl.DataFrame(
        {"w": [yes, no, yes, no, None], "b": [None, yes, yes, no, None], "y": 1, "p": 1}
    )
    race = one_of({"White": "w", "Black": pl.col("b")}, name="race", several="Mixed")
    counts = run(way, rows, "counts", sensitive=race).select("attribute", "group", "n")
    assert counts.rows() == [
        ("race", g, n) for g, n in (("Black", 1), ("Mixed", 1), ("White", 1), (None, 2))
    ]


def test_a_list_column_gives_its_one_distinct_label():
    rows = pl.DataFrame({"race": [["a"], ["a", "a", None], ["a", "b"], [], [None], None]})
    assert rows.select(one_of("race"))["race"].to_list() == [
        "a",
        "a",
        "Two or more",
        None,
        None,
        None,
    ]


@pytest.mark.parametrize("odd", [9, "declined"])
def test_a_box_that_is_neither_ticked_nor_empty_is_refused(way, odd):
    with refused(way, "'w'", "neither ticked nor empty"):
        run(way, pl.DataFrame({"w": odd, "y": 1, "p": 1}), sensitive=one_of(["w"], name="race"))


FLAGS = ("--y-true", "y", "--y-pred", "y", "--sensitive", "y", "--output", "out.parquet")


@pytest.mark.parametrize(
    ("days", "more"),
    [
        (["2024-03-31", "2024-04-03", "NA"], ()),
        (["2024-03-31T23:30:00-05:00", "2024-04-03 08:00", None], ()),
        ([20240331, 20240403, None], ()),
        (["2024-03", "2024/04/03", None], ()),
        ([date(2024, 3, 31), date(2024, 4, 3), None], ()),
        ([datetime(2024, 3, 31, 23, 30), datetime(2024, 4, 3), None], ()),
        (["31/03/2024", "3/4/2024", None], ("--date-format", "%d/%m/%Y")),
        (["03/31/24 11:30 PM", "04/03/24 08:00 AM", None], ("--date-format", "%m/%d/%y %I:%M %p")),
    ],
    ids=str,
)
@pytest.mark.parametrize("kind", ["csv", "parquet", "excel"])
def test_dates_as_extracts_have_them_make_the_same_months(call, days, more, kind):
    getattr(pl.DataFrame({"day": days, "y": 1}), f"write_{kind}")(
        name := f"rows.{kind.replace('excel', 'xlsx')}"
    )
    assert call("counts", name, *FLAGS, "--period", "day=month", *more) == (0, "", "")
    assert pl.read_parquet("out.parquet")["month"].to_list() == [
        date(2024, 3, 1),
        date(2024, 4, 1),
        None,
    ]


@pytest.mark.parametrize(
    ("day", "more"),
    [
        ("03/04/2024", ()),
        ("45385", ()),
        ("2024-02-30", ()),
        ("03/04/24", ("--date-format", "%d/%m/%Y")),
        ("03/04/24", ("--date-format", "%Q")),
        ("03/04/2024", ("--date-format", "%d/%M/%Y")),
        ("03/2024", ("--date-format", "%m/%Y")),
    ],
)
def test_a_date_is_never_guessed(call, day, more):
    pl.DataFrame({"day": ["2024-01-01", day], "y": 1}).write_csv("rows.csv")
    code, _, err = call("counts", "rows.csv", *FLAGS, "--period", "day=week", *more)
    assert (code, "--date-format" in err, day in err) == (2, True, False)


def test_the_flags_make_what_the_expressions_make(call):
    rows = pl.DataFrame(
        {"age": [9, 18, 70, -1], "w": [1, 0, 1, 0], "b": ["", "x", "x", "NA"], "y": 1}
    )
    rows.with_columns(day=date(2024, 5, 5)).write_csv("rows.csv")
    words = (
        "--bands age=18,40 --missing -1 --one-of race=White=w,Black=b --period day=quarter --by day"
    )
    assert (
        call(
            "counts",
            "rows.csv",
            *FLAGS[:4],
            *FLAGS[6:],
            "--sensitive",
            "age",
            "race",
            *words.split(),
        )[0]
        == 0
    )
    expected = rows.with_columns(
        pl.col("age").replace(-1, None), pl.col("b").replace("NA", None)
    ).fair.counts(
        y_true="y",
        y_pred="y",
        sensitive=[bands("age", [18, 40]), one_of({"White": "w", "Black": "b"}, name="race")],
        by=pl.lit(date(2024, 4, 1)).alias("day"),
    )
    assert pl.read_parquet("out.parquet").equals(expected)


@given(
    frames.cohorts(),
    frames.ways,
    st.sampled_from([{}, {"weight": "w"}, {"weight": "w", "cluster": "patient"}]),
)
def test_independence_is_the_same_without_outcomes(cohort, way, design):
    options = {"incomplete": "drop", "by": "site", **design}
    asked = {"confidence": 0.9, "ratios": True, "versus": "rest"}
    known = run(
        way, cohort.with_columns(pl.col("y").fill_null(1)), "independence", **options, **asked
    )
    counts = run(way, cohort, "counts", y_true=None, **options)
    assert not {"tp", "fp", "fn", "tn"} & {
        word for name in counts.columns for word in name.split("_")
    }
    unknown = run(way, cohort, "independence", y_true=None, **options, **asked)
    for result in (unknown, counts.fair.compare(metrics="independence", **asked)):
        of_outcomes = "^gate_(model|cases_.|lost_cases_.)$"
        found, expected = (own.select(pl.exclude(of_outcomes)).rows() for own in (result, known))
        assert found == [pytest.approx(row, abs=1e-6) for row in expected]


@pytest.mark.parametrize("suffix", ["csv", "json", "parquet"])
def test_counts_with_no_outcome_are_stored_but_never_taken_for_others(call, glaucoma, suffix):
    glaucoma.head(3_000).write_parquet("rows.parquet")
    words = ("rows.parquet", "--y-score", "risk_b", "--threshold", 0.2, "--sensitive", "race")
    assert "unflagged" in call("counts", *words, "--min-count", 11)[1]
    call("counts", *words, "--weight", "age", "-o", early := f"early.{suffix}")
    call("counts", *words, "--weight", "age", "--y-true", "surgery", "-o", late := f"late.{suffix}")
    gate = ("--tolerance", 0.05, "--format", "csv")
    assert call("check", "--counts", early, "--metrics", "independence", *gate)[0] == 1
    for source in (words, ("--counts", early), ("--counts", early, late)):
        code, _, err = call("check", *source, *gate)
        assert (code, "--y-true" in err) == (2, True)
    counts = polars_fair.read_counts(early)
    assert counts.fair.rates().columns[-3:] == ["n", "excluded", "selection_rate"]
    mixed = pl.concat([counts, polars_fair.read_counts(late)], how="diagonal")
    for refusal in (counts.fair.net_benefit, counts.fair.compare, mixed.fair.rates):
        with pytest.raises(InputError):
            refusal()


def test_blanks_padding_and_placeholders_in_a_list_are_no_second_answer(call):
    race = [["White", ""], ["White", " White"], ["Black", "Unknown"], ["Black", "White"], [" "]]
    pl.DataFrame({"race": race, "y": 1}).write_parquet("rows.parquet")
    words = ("--sensitive", "race", "--one-of", "race=race", "--missing", "Unknown")
    assert call("counts", "rows.parquet", *FLAGS[:4], *FLAGS[6:], *words) == (0, "", "")
    found = dict(pl.read_parquet("out.parquet").select("group", "n").rows())
    assert found == {"White": 2, "Black": 1, "Two or more": 1, None: 1}


@pytest.mark.parametrize("kind", [pl.String, pl.Date, pl.Datetime])
def test_a_placeholder_date_in_missing_is_no_period(call, kind):
    days = pl.Series([date(2024, 3, 9), date(1900, 1, 1)]).cast(kind)
    pl.DataFrame({"day": days, "y": 1}).write_parquet("rows.parquet")
    words = ("--period", "day=month", "--missing", "1900-01-01")
    assert call("counts", "rows.parquet", *FLAGS, *words) == (0, "", "")
    assert pl.read_parquet("out.parquet")["month"].to_list() == [date(2024, 3, 1), None]


@pytest.mark.parametrize("placeholder", ["Unknown", "999"])
def test_a_placeholder_in_missing_is_in_no_band(call, placeholder):
    pl.DataFrame({"age": ["9", "70", placeholder], "y": 1}).write_csv("rows.csv")
    words = ("--sensitive", "age", "--bands", "age=18", "--missing", placeholder)
    assert call("counts", "rows.csv", *FLAGS[:4], *FLAGS[6:], *words) == (0, "", "")
    assert pl.read_parquet("out.parquet")["group"].to_list() == ["(under 18)", "18 and over", None]


def test_files_in_different_time_zones_are_told_apart(call):
    for name, zone in {"a": "UTC", "b": None}.items():
        day = pl.Series([datetime(2024, 3, 9)]).dt.replace_time_zone(zone)
        pl.DataFrame({"day": day, "y": 1}).write_parquet(f"{name}.parquet")
    code, _, err = call("counts", "a.parquet", "b.parquet", *FLAGS, "--period", "day=month")
    assert (code, "time_zone='UTC'" in err, "time_zone=None" in err) == (2, True, True)


def groups_from(call, rows, *words):
    rows.with_columns(p=1).write_csv("x.csv")
    code, out, err = call("counts", "x.csv", "--y-pred", "p", *words, "--format", "json")
    return {row["group"]: row["n"] for row in json.loads(out)} if code == 0 else err


@pytest.mark.parametrize("oldest", ["> 89", ">89", "90+", ">=90", "90 or older"])
def test_a_top_coded_age_is_in_the_last_band_unless_an_edge_is_above_it(call, oldest):
    rows = pl.DataFrame({"age": ["<1", "30", "65.0", oldest, "Unknown", None]})
    words = ["--sensitive", "age", "--bands"]
    expected = {"(under 65)": 2, "65 and over": 2, None: 2}
    assert groups_from(call, rows, *words, "age=65") == expected
    for dtype in (pl.String, pl.Categorical):
        banded = rows.cast(dtype).select(polars_fair.bands("age", [65]))["age"]
        assert dict(banded.value_counts().rows()) == expected
    assert "more than one band" in groups_from(call, rows, *words, "age=65,95")


@pytest.mark.parametrize(
    "ticks", [(("Checked", "Unchecked"),) * 2, (("White", None), ("Black, not Hispanic", None))]
)
def test_boxes_may_be_headed_as_redcap_does_and_hold_their_own_label(call, ticks):
    (white, not_white), (black, not_black) = ticks
    rows = pl.DataFrame(
        {
            "Race (choice=White)": [white, not_white, white, not_white],
            "Race (choice=Black, not Hispanic)": [not_black, black, black, not_black],
        }
    )
    groups = ["White", "Black, not Hispanic", "Two or more", None]
    assert rows.select(polars_fair.one_of(rows.columns, name="r"))["r"].to_list() == groups
    words = ["--sensitive", "r", "--one-of"]
    assert groups_from(call, rows, *words, "r=" + ",".join(rows.columns)) == dict.fromkeys(
        groups, 1
    )
    named = f"r=W={rows.columns[0]},B={rows.columns[1]}"
    assert [*groups_from(call, rows, *words, named)] == ["B", "Two or more", "W", None]


def test_a_file_with_no_rows_is_named_as_such_with_bands_boxes_and_periods(call):
    rows = pl.DataFrame(schema=["age", "w", "b", "day"])
    words = ["--sensitive", "age", "r", "--bands", "age=65", "--one-of", "r=w,b"]
    assert "has no patient rows" in groups_from(call, rows, *words, "--period", "day=month")
    assert rows.cast(pl.String).lazy().select(bands("age", [65])).collect().is_empty()


@pytest.mark.parametrize("infant", ["Over 90 days", "over 72 hours", "70+ days"])
def test_an_age_in_another_unit_is_refused(call, infant):
    rows = pl.DataFrame({"age": ["30", infant]})
    assert "does not hold numbers" in groups_from(
        call, rows, "--sensitive", "age", "--bands", "age=65"
    )
