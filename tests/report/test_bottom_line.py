"""The bottom line, the badges and the search, against `check` and `find_subgroups`."""

import html
import re
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polars_fair
from polars_fair.metrics import GAP_TITLES
from tests.report.pages import SCORED, UNEQUAL, Page, table
from tests.subgroups.test_search import HARMED, OPTIONS, cohort

EQUAL = table(dict.fromkeys(("Black", "White"), (7_000, 4_000, 3_000, 36_000)))
VERDICT_OF_BADGE = {
    "Beyond tolerance": "fail",
    "Clear; cannot tell if within tolerance": "inconclusive",
    "Cannot tell": "inconclusive",
    "Clear, within tolerance": "pass",
    "Within tolerance": "pass",
    "Clear difference": "undefined",
    "Undefined": "undefined",
}


def test_the_first_page_answers_in_order_and_ends_with_a_decision(report):
    page = report(UNEQUAL, about={"owner": "The safety committee", "next_review": "June 2026"})
    assert [*page.sections][:6] == [
        "audited",
        "verdict",
        "performance",
        "findings",
        "unknown",
        "decision",
    ]
    assert page["decision"].endswith("Owner The safety committee Next review June 2026")
    assert "committee" not in page["audited"]


@pytest.mark.parametrize(
    ("counts", "options", "words"),
    [
        (UNEQUAL, {}, "No tolerance was given, so there is no verdict. Some groups are clearly"),
        (EQUAL, {}, "no verdict. No difference between groups is clear"),
        (UNEQUAL, {"tolerance": 0.05}, "does not meet the tolerance of 5 points"),
        (UNEQUAL, {"tolerance": 0.13}, "It cannot be told whether the model meets"),
        (EQUAL, {"tolerance": 0.1}, "meets the tolerance of 10 points in all 4 checks"),
        (EQUAL, {"at_least": {"sensitivity": 0.8}}, "70.0% (69.1 to 70.9), against at least 80%"),
    ],
)
def test_the_bottom_line_is_the_verdict_in_a_few_sentences(report, counts, options, words):
    said = report(counts, **options)["verdict"]
    assert words in said
    assert len(re.findall(r"\.(?: |$)", said)) in (2, 3)
    assert "fair" not in said


def test_it_says_how_many_patients_would_settle_a_check(report):
    options = {"tolerance": 0.16, "metrics": "equal_opportunity"}
    multiple = UNEQUAL.fair.check(**options)["sample_multiple"].item()
    assert f"With {multiple:g} times as many patients" in report(UNEQUAL, **options)["unknown"]


@settings(max_examples=settings().max_examples // 2)
@given(st.integers(0, 10**6))
def test_no_badge_or_number_disagrees_with_the_library(tmp_path_factory, seed):
    random = np.random.default_rng(seed)
    shares = np.array([0.14, 0.1, 0.06, 0.7]) * np.exp(random.normal(0, 0.25, (4, 4)))
    sizes = random.choice([15, 200, 3_000, 40_000], 4)
    counts = table(
        {
            g: random.poisson(n * own).tolist()
            for g, n, own in zip("ABCD", sizes, shares, strict=True)
        }
    )
    options = {
        "tolerance": random.choice([0.03, 0.1, 0.25]),
        "versus": random.choice(["pairs", "largest"]).item(),
    }
    options |= {"at_least": {"tpr": 0.6}} if seed % 2 else {}
    path = tmp_path_factory.mktemp("report") / "audit.html"
    with patch("vl_convert.vegalite_to_svg", return_value=""):
        polars_fair.write_report(counts, path=path, min_count=1, **options)
    page, checked = Page(path.read_text(encoding="utf-8"), []), counts.fair.check(**options)

    gaps = re.search(r'<section id="gaps">.*?</section>', page.source, re.S)[0]
    titles = re.findall(r'<th scope="col">(.*?)</th>', gaps)[1:]
    badges = {}
    for first, second, cells in re.findall(
        r'<th scope="row">(\w) vs (\w)</th>(.*?)</tr>', gaps, re.S
    ):
        for title, cell in zip(titles, cells.split("</td>"), strict=False):
            badges[first, second, title] = cell
    for row in checked.drop_nulls("group_2").drop_nulls("value").to_dicts():
        cell = badges[row["group_1"], row["group_2"], GAP_TITLES[row["metric"]]]
        value, *_, badge = map(html.unescape, re.findall(r">([^<\n]+)</", cell))
        assert VERDICT_OF_BADGE[badge] == row["verdict"]
        numbers = re.findall(r"\d+\.\d", f"{value} {_[0]}")
        assert [*map(float, numbers)] == pytest.approx(
            [100 * row[n] for n in ("value", "low", "high")], abs=0.11
        )

    for said, title, badge in re.findall(
        r'"said">([^<]*)</p>\s*<p[^<]*?([A-Z][a-z ]+): <span[^>]*>([^<]*)', page.source
    ):
        pair = {*re.findall(r"“(\w)”", said)}
        (cell,) = (
            own for (*groups, name), own in badges.items() if {*groups} == pair and name == title
        )
        assert f">{badge}<" in cell
        assert badge.startswith(("Clear", "Beyond"))
    verdicts = set(checked["verdict"])
    opening = (
        "does not meet"
        if "fail" in verdicts
        else "model meets"
        if verdicts == {"pass"}
        else "cannot be told"
    )
    assert opening in page["verdict"]
    assert ("cannot be told" in page["verdict"]) == (opening == "cannot be told")


def test_a_large_calibration_gap_in_a_tiny_group_cannot_be_told(report):
    random = np.random.default_rng(1)
    risk = random.uniform(0.3, 0.7, 5_040)
    group = np.where(np.arange(5_040) < 40, "tiny", "usual")
    rows = pl.DataFrame(
        {"s": risk, "y": random.random(5_040) < risk + 0.18 * (group == "tiny"), "g": group}
    )
    page = report(rows, y_true="y", y_score="s", threshold=0.5, sensitive="g", min_count=1)
    assert page["scores"].count("Cannot tell") == 2


def test_a_subgroup_s_finding_has_the_numbers_of_the_search_and_is_told_once(report):
    page, (found,) = report(cohort(), **OPTIONS), cohort().fair.find_subgroups(**OPTIONS).to_dicts()
    missed = round(found["value"] * found["denominator"])
    share = f"{found['value']:.0%} of patients with a “1” and c “2”"
    assert f"{share} ({missed} of {found['denominator']})" in page.findings[0]
    assert f"(at least {100 * found['diff_low']:.0f})" in page.findings[0]
    assert sum(" missed " in said and "who had" in said for said in page.findings) == 1


def test_a_subgroup_s_small_count_is_not_shown(report):
    rows = cohort().with_columns(p=pl.when(HARMED).then(pl.col("id") % 500 == 0).otherwise("p"))
    cases = rows.filter("y", HARMED)
    assert 0 < cases["p"].sum() < 11
    assert f"all but fewer than 11 of {cases.height}" in report(rows, **OPTIONS).findings[0]
    assert (
        f"({(~cases['p']).sum()} of {cases.height})"
        in report(rows, **OPTIONS, min_count=1).findings[0]
    )


def test_a_subgroup_that_leaves_a_small_count_in_a_group_has_no_numbers(report):
    rows = cohort(pl.lit(False)).with_columns(
        p=pl.when(HARMED).then(pl.col("u") < 0.3).otherwise("p")
    )
    is_rare_miss = (pl.col("a") == "1") & (pl.col("c") != "2") & pl.col("y")
    rows = rows.with_columns(p=pl.when(is_rare_miss).then(pl.col("id") % 300 > 0).otherwise("p"))
    assert 0 < rows.filter(is_rare_miss, ~pl.col("p")).height < 11
    said = report(rows, **OPTIONS).findings[0]
    assert "a “1” and c “2”" in said
    assert "%" not in said


def test_a_harm_planted_in_the_diabetes_data_is_the_first_finding(report, public_data):
    rows = pl.read_parquet(public_data / "diabetes.parquet")
    planted = {"race": "AfricanAmerican", "gender": "Female", "admission_type_id": "Elective"}
    harmed = pl.all_horizontal(pl.col(name) == value for name, value in planted.items())
    page = report(
        rows.lazy(),
        y_true="readmitted",
        y_score={"old": "score", "new": pl.col("score") * pl.when(harmed).then(0.5).otherwise(1)},
        threshold=0.15,
        sensitive=[*planted, "age"],
        cluster="patient_nbr",
    )
    assert all(word in page.findings[0] for word in ("model new missed", *planted.values()))
    assert "model old" in page["findings"]
    assert (
        "model old gives vary less than the real ones: its calibration slope is 1.59"
        in page["performance"]
    )


@pytest.mark.parametrize("design", [{}, {"cluster": "id"}, {"weight": "w"}], ids=str)
def test_the_validation_table_is_that_of_performance(report, glaucoma, design):
    rows = glaucoma.head(9_000).with_columns(
        id=pl.int_range(pl.len()) // 3, w=1 + pl.int_range(pl.len()) % 3
    )
    options = SCORED | {"sensitive": "sex", **design}
    page = report(rows, **options)
    forms = {
        "auroc": "{:.3f}",
        "brier": "{:.3f}",
        "calibration_slope": "{:.2f}",
        "net_benefit": "{:.3f}",
    }
    for row in rows.fair.performance(**options, measures=[*forms]).to_dicts():
        shown = "{} ({} to {})".format(
            *(forms[row["measure"]].format(row[n]) for n in ("value", "low", "high"))
        )
        if row["attribute"] or row["measure"] in ("auroc", "calibration_slope"):
            assert shown in page["validation" if row["attribute"] else "performance"]


def test_a_stream_with_clusters_is_read_once(report, glaucoma):
    stream = glaucoma.to_arrow().to_reader(max_chunksize=5_000)
    options = SCORED | {
        "sensitive": ["race", "sex"],
        "y_score": ["risk_b", "risk_a"],
        "baseline": "risk_a",
    }
    options |= {"cluster": "patient_id", "by": ["site", "age_group"]}
    assert (
        report(polars_fair.scan(stream), **options).sections == report(glaucoma, **options).sections
    )


def test_case_mix_decides_the_verdict_and_the_findings_stay_as_they_are(report):
    young, old = (700, 100, 100, 3_100), (200, 400, 600, 2_800)
    counts = pl.concat(
        table({"Black": [k * b for k in own], "White": [k * w for k in own]}, age=age)
        for age, own, b, w in (("young", young, 5, 20), ("old", old, 20, 5))
    )
    options = {"tolerance": 0.1, "metrics": "equal_opportunity"}
    assert "does not meet" in report(counts, by=[], **options)["verdict"]
    page = report(counts, standardize="age", **options)
    said = "meets the tolerance of 10 points for equal opportunity at the same mix of age"
    assert said in page["verdict"]
    assert "Black vs White 0.0" in page["gaps"]
    assert "at the same mix of age: Within tolerance" in page["findings"]


def test_each_group_s_floors_are_listed(report):
    page = report(UNEQUAL, at_least={"sensitivity": 0.7})
    assert re.search(
        r"Sensitivity at least 70% Black 61.0% .* Not met White 74.0% .* Met", page["floors"]
    )


def test_sites_get_a_forest_plot_without_their_small_counts(report):
    sites = [UNEQUAL.with_columns(site=pl.lit(name)) for name in "PQR"]
    tiny = table({"Black": (3, 40, 4, 300), "White": (70, 40, 30, 300)}, site="tiny")

    def drawn(counts):
        page = report(pl.concat(counts, how="diagonal"), metrics="equal_opportunity")
        (figure,) = (own for own in page.figures if own["title"]["text"] == ["Black vs White"])
        return {point["label"] for point in figure["data"]["values"]}

    assert drawn(sites) == {*"PQR", "Mean of the sites", "Range at a new site"}
    shown = drawn([*sites, tiny])
    assert len(shown) > 1
    assert shown <= {*"PQR"}


def test_a_year_is_styled_as_a_year():
    counts = pl.concat(UNEQUAL.with_columns(year=year) for year in range(2016, 2025))
    for result in (
        counts.fair.rates(),
        counts.fair.trend(over="year"),
        counts.fair.check(tolerance=0.1),
    ):
        styled = result.fair.style().as_raw_html()
        assert ">2024<" in styled
        assert "2,024" not in styled


def test_a_tolerance_may_name_a_metric_that_is_not_shown_by_default(report):
    page = report(UNEQUAL, tolerance={"equal_opportunity": 0.05})
    assert "The clearest failure is in equal opportunity" in page["verdict"]
    assert all(title in page["gaps"] for title in ("Equal opportunity", "Sufficiency"))


def by_month(last):
    """Nine equal months, and a tenth in which the model finds `last` of 1,000 Black cases."""
    usual = (700, 400, 300, 3_600)
    months = [*[usual] * 9, (last, 400, 1_000 - last, 3_600)]
    return pl.concat(
        table({"Black": black, "White": usual}).select(pl.lit(month).alias("month"), pl.all())
        for month, black in enumerate(months, 1)
    )


@pytest.mark.parametrize(
    ("last", "ending", "tone"),
    [
        (700, "That holds for these limits, groups and patients only.", "small"),
        (560, "The latest period raises an alarm, as set out below.", "open"),
        (350, "alone, 1 of 10 checks clearly fails, most recently in 10.", "beyond"),
    ],
)
def test_pooling_the_periods_cannot_hide_a_bad_one(report, last, ending, tone):
    counts, tolerance = by_month(last), {"equal_opportunity": 0.1}
    page = report(counts, over="month", tolerance=tolerance)
    assert "Over all periods together, the model meets the tolerance" in page["verdict"]
    assert page["verdict"].endswith(ending)
    assert re.search(rf'class="[^"]*\b{tone}\b[^"]*">\s*Over all', page.source)
    assert ("fail" in counts.fair.check(tolerance=tolerance)["verdict"]) == (tone == "beyond")
    if last < 700:
        moved = f"“Black” and “White”, has moved by {(700 - last) / 10} points since 10."
        assert moved in page["findings"]
