"""One rule reads dates and periods for `--period`, `trend` and stored counts."""

import json
from datetime import date, timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polars_fair
from polars_fair.formats.dates import first_day, written_like

MONTHS = [date(2023 + (9 + n) // 12, (9 + n) % 12 + 1, 1) for n in range(6)]
FORMS = ["%Y-%m", "%Y/%m", "%Y%m", "%Y/%m/%d", "%Y%m%d", "%Y-%m-%d", "%Y-%m-%d 00:00:00"]
FLAGS = ["--y-pred", "p", "--sensitive", "g"]


def rows_in(periods):
    rows = pl.DataFrame({"g": [*"aabb"], "p": [0, 1] * 2})
    return pl.DataFrame({"when": periods}).join(rows, how="cross")


def watched(rows):
    counts = rows.fair.counts(y_pred="p", sensitive="g", by="when")
    return counts.fair.trend(over="when", baseline=1, metrics="independence")["when"].to_list()


@given(st.dates(date(1951, 1, 1), date(2098, 12, 31)))
def test_each_form_is_read_and_written_as_python_does(day):
    monday = day - timedelta(day.weekday())
    quarter = day.replace(month=(day.month - 1) // 3 * 3 + 1, day=1)
    meanings = {day.strftime(form): day if "%d" in form else day.replace(day=1) for form in FORMS}
    meanings |= {day.strftime("%G-W%V"): monday, f"{day.year}-Q{(day.month + 2) // 3}": quarter}
    text = pl.col("text")
    found = pl.DataFrame({"text": [*meanings]}).select(
        again=written_like(first_day(text), text), day=first_day(text)
    )
    assert dict(found.rows()) == meanings


@pytest.mark.parametrize(
    "text",
    [
        "03/04/2024",
        "0723",
        "2024-13",
        "2024-02-30",
        "032024",
        "2024.3",
        "240301",
        "190311",
        "4401-1",
    ],
)
def test_other_text_is_no_date(text):
    assert pl.select(first_day(pl.lit(text))).item() is None


@pytest.mark.parametrize("form", FORMS)
def test_period_trend_and_the_store_take_the_same_forms(call, form):
    texts = [month.strftime(form) for month in MONTHS]
    assert watched(rows_in([*texts[:2], *texts[3:]])) == texts
    rows_in(texts).write_csv("x.csv")
    out = call("counts", "x.csv", *FLAGS, "--period", "when=month", "--format", "json")[1]
    assert sorted({row["month"] for row in json.loads(out)}) == [*map(str, MONTHS)]
    store = ["counts", "x.csv", *FLAGS, "--partition-by", "when", "-o", "store"]
    assert call(*store, "--only", "2024-01")[0] == 0
    assert polars_fair.read_counts("store")["n"].sum() == 4
    rows_in([MONTHS[3].strftime("%Y/%m" if form == "%Y-%m" else "%Y-%m")]).write_csv("x.csv")
    assert "spells the 'when'" in call(*store)[2]


def test_dates_with_and_without_a_time_share_a_column(call):
    texts = ["2024-01-01", "2024-02-01 00:00:00", "2024-03-01T08:30", "2024-04-01 9:05:00 PM"]
    assert watched(rows_in(texts)) == texts
    rows_in(texts).write_csv("x.csv")
    out = call("counts", "x.csv", *FLAGS, "--period", "when=quarter", "--format", "json")[1]
    assert [row["n"] for row in json.loads(out)] == [6, 6, 2, 2]


def test_a_quarter_is_not_taken_for_its_first_month(call):
    rows_in(["2024-Q1"]).write_csv("x.csv")
    codes = [
        call("counts", "x.csv", *FLAGS, "--period", f"when={own}")[0] for own in ("month", "year")
    ]
    assert codes == [2, 0]


@pytest.mark.parametrize("months", [MONTHS, MONTHS[2:4]])
@pytest.mark.parametrize("kind", [str, int])
def test_months_before_their_year_are_refused(months, kind):
    with pytest.raises(polars_fair.InputError, match="with the year first"):
        watched(rows_in([kind(month.strftime("%m%y")) for month in months]))
