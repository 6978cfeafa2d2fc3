"""A group whose few cases were mostly left unscored cannot pass, though it lost few rows."""

from pathlib import Path

import polars as pl
import pytest

import polars_fair
from tests.defaults.routes import EVERYTHING, Eager, configure
from tests.report.pages import Page
from tests.visits import as_format_1

RANKING = {"y_true": "y", "y_score": "s", "sensitive": "g", "incomplete": "drop"}
FLAGS = RANKING | {"threshold": 0.5}
LENIENT = {"tolerance": 0.3, "allow": EVERYTHING}


def cohort(lost, size=20_000):
    """Two like groups with 3% prevalence. The first `lost` cases of b have no score."""
    row, cases = pl.col("row"), size * 3 // 100
    flagged = pl.when("y").then(row % 5 > 0).otherwise(row % 5 == 0)
    score = 0.1 + flagged * 0.5 + row % 3 / 10
    group = pl.DataFrame({"row": range(size)}).with_columns(y=row < cases, month=row % 2)
    return pl.concat(
        [
            group.with_columns(g=pl.lit("a"), s=score, id=row),
            group.with_columns(g=pl.lit("b"), s=pl.when(row >= lost).then(score), id=row + size),
        ]
    )


WHOLE, LOST = cohort(0), cohort(540)


def causes(table, **options):
    with pytest.raises(polars_fair.FairnessError) as failure:
        table.fair.enforce(**LENIENT, **options)
    assert "pass" not in failure.value.table["verdict"]
    return set(failure.value.table["gate_cause"])


@pytest.mark.parametrize(
    ("counting", "options"),
    [
        (FLAGS, {}),
        (FLAGS | {"cluster": "id"}, {"versus": "rest"}),
        (FLAGS | {"by": "month"}, {"standardize": "month"}),
        (RANKING, {}),
        (RANKING | {"cluster": "id"}, {}),
    ],
    ids=["counts", "against the rest", "standardized", "scores", "clustered scores"],
)
def test_nine_cases_in_ten_unscored_do_not_pass(route, counting, options):
    metrics = {"metrics": "equal_opportunity"} if "threshold" in counting else {}
    options = LENIENT | metrics | options
    gate = route.gate(LOST, counting, **options)
    assert (gate.passed, set(gate.table["gate_cause"])) == (False, {"excluded"})
    assert route.gate(LOST, counting, **options, max_excluded=0.9).passed
    assert route.gate(LOST, counting, **options, max_excluded=0.89).verdicts == {"fail"}


@pytest.mark.parametrize(("lost", "passed"), [(0, True), (60, True), (61, False)])
def test_a_tenth_of_the_cases_may_be_lost(lost, passed):
    assert Eager().gate(cohort(lost), FLAGS, **LENIENT).passed == passed


def test_nor_do_they_pass_from_a_comparison_or_a_cut_score_table():
    audit = LOST.fair.audit(**FLAGS, confidence=0.95)
    sides = [f"gate_{name}_{side}" for side in (1, 2) for name in ("cases", "lost_cases")]
    assert audit.select(sides).rows() == [(600, 0, 60, 540)]
    scores = LOST.fair.score_counts(**RANKING)
    tables = [
        audit,
        scores.fair.at_thresholds(threshold=0.5),
        scores.fair.compare_scores(confidence=0.95),
        LOST.fair.compare_scores(**RANKING, confidence=0.95),
        LOST.fair.compare_calibration(**RANKING, confidence=0.95),
    ]
    assert [causes(table) for table in tables] == [{"excluded"}] * len(tables)


@pytest.mark.parametrize("cluster", [{}, {"cluster": "id"}])
def test_an_old_month_that_lacks_the_count_does_not_hide_a_new_months(call, tmp_path, cluster):
    old = WHOLE.fair.counts(**FLAGS)
    old = as_format_1(old) if cluster else old.drop("excluded_positives")
    months = [old, LOST.fair.counts(**FLAGS, **cluster)]
    dated = (own.select(pl.lit(month).alias("month"), pl.all()) for month, own in enumerate(months))
    both = pl.concat(dated, how="diagonal")
    assert causes(both, by=[]) == causes(both, standardize="month") == {"excluded"}
    both.write_parquet("both.parquet")
    words = ("--counts", "both.parquet", "--tolerance", 0.3, "--allow", *EVERYTHING, "--by")
    assert call("check", *words)[0] == 3
    assert call("report", "--counts", "both.parquet", "-o", "r.html", "--by")[0] == 0
    assert "excluded for g “b”" in Page(Path("r.html").read_text(encoding="utf-8"), [])["unknown"]


@pytest.mark.parametrize(("limit", "named"), [({}, True), ({"max_excluded": 0.95}, False)])
def test_the_report_names_the_group(call, limit, named):
    LOST.write_parquet("rows.parquet")
    configure(FLAGS | limit | {"tolerance": 0.3})
    assert call("report", "rows.parquet", "--config", "audit.toml", "-o", "r.html")[0] == 0
    page = Path("r.html").read_text(encoding="utf-8")
    assert ("excluded for g “b”" in page, "excluded for g “a”" in page) == (named, False)
    assert ("within it: " in page.lower()) != named
