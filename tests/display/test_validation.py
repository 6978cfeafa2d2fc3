"""`style()` on the validation table, floors, subgroups, sites and levels."""

import html
import re

import polars as pl
import pytest
from scipy.stats import binomtest

from tests.display.test_styling import cells


def counted(groups, **keys):
    """Counts from each group's tp, fp, fn and tn."""
    return pl.DataFrame(
        keys
        | {"attribute": "race", "group": group, "n": sum(four), "excluded": 0}
        | dict(zip(("tp", "fp", "fn", "tn"), four, strict=True))
        for group, four in groups.items()
    )


def wilson(hits, rows):
    low, high = binomtest(hits, rows).proportion_ci(method="wilson")
    return f"{hits / rows:.2f} ({low:.2f} to {high:.2f})"


def records(result):
    header, *body = cells(result.fair.style())
    return [dict(zip(header, row, strict=True)) for row in body if len(row) == len(header)]


COUNTS = counted({"a": (760, 200, 240, 1800), "b": (30, 10, 20, 90), None: (0, 5, 0, 45)})
SITES = pl.concat(
    counted({"a": (hits, 100, 1000 - hits, 900), "b": (500, 100, 500, 900)}, site=site)
    for site, hits in enumerate((600, 700, 800))
)


def test_measures_go_down_and_groups_across_under_their_attribute():
    styled = COUNTS.fair.performance().fair.style()
    lines = {row[0]: row[1:] for row in cells(styled) if row}
    assert lines["n"] == ["3,200", "3,000", "150", "50"]
    assert lines["Events"] == ["1,050", "1,000", "50", "0"]
    assert lines["Sensitivity"] == [
        *(wilson(790, 1050), wilson(760, 1000), wilson(30, 50)),
        "undefined [a]",
    ]
    assert lines["Positive predictive value"][1] == wilson(760, 960)
    assert "Excluded" not in lines
    latex = styled.as_latex()
    assert r"\multicolumn{3}{c}{Race}" in latex
    assert "Measure & Overall & a & b & (missing)" in latex
    for page in (latex, styled.as_raw_html()):
        assert "[a] no positive outcomes in the missing group" in page


def test_each_stratum_model_and_threshold_keeps_its_own_line(glaucoma):
    rows = glaucoma.head(2_000)
    options = {"y_score": ["risk_a", "risk_b"], "threshold": [0.1, 0.3], "by": "sex"}
    result = rows.fair.performance(y_true="surgery", sensitive="race", **options, confidence=None)
    lines = {tuple(row[:3]): row[3:] for row in cells(result.fair.style(decimals=3))}
    cases = rows.filter("surgery", sex="Male")
    for model, threshold in (("risk_a", 0.3), ("risk_b", 0.1)):
        found = (cases[model] >= threshold).mean()
        assert lines["Male", model, f"Sensitivity at {threshold}"][0] == f"{found:.3f}"
        assert lines["Male", model, "Events"][0] == str(cases.height)
        assert ("Male", model, "Calibration slope") in lines


def test_labels_stay_text_in_headings_spanners_and_footnotes():
    text = r"<script>**x**</script> \input{y} 5% $# {{z}}"
    counts = counted({text: (0, 5, 0, 45), "b": (3, 1, 2, 9)}).with_columns(attribute=pl.lit(text))
    styled = counts.fair.performance(measures="sensitivity").fair.style()
    page = styled.as_raw_html()
    assert "<script" not in page
    assert html.unescape(page).replace("\u200c", "").count(text) >= 3
    assert not re.search(r"\\input|(?<!\\)[%$#]|\{\{z", styled.as_latex())


@pytest.mark.parametrize(
    "change",
    [lambda t: t.with_columns(mine=1), lambda t: pl.concat([t, t]), lambda t: t.clear()],
    ids=["a column added", "repeated", "empty"],
)
def test_a_table_that_cannot_be_turned_loses_nothing(change):
    table = change(COUNTS.fair.performance(measures="sensitivity"))
    assert len(records(table)) == table.height


def test_a_floor_says_which_way_it_binds_and_has_no_second_group():
    verdicts = COUNTS.head(2).fair.check(
        tolerance={"equal_opportunity": 0.5}, at_least={"sensitivity": 0.7}
    )
    gap, passed, unsure = records(verdicts)
    assert (gap["Group 2"], gap["Limit"], gap["Patients needed"]) == ("b", "at most 0.5", "")
    assert (passed["Group 2"], passed["Gap or rate"]) == ("", "Sensitivity")
    assert (passed["Limit"], unsure["Verdict"]) == ("at least 0.7", "inconclusive")
    assert unsure["Patients needed"] == f"{verdicts['sample_multiple'][2]:.1f} times"
    assert "Group 2" not in records(verdicts.tail(2))[0]


def test_a_subgroup_has_its_lower_limit_and_whole_patients():
    rows = pl.DataFrame({"g": [*"aabb"], "y": 1, "p": [1, 0, 1, 0], "k": [40, 60, 360, 40]})
    found = rows.fair.find_subgroups(y_true="y", y_pred="p", sensitive="g", frequency="k")
    (row,) = records(found)
    assert (row["Rate"], row["Subgroup"]) == ("False negative rate", "a")
    assert (row["In the subgroup"], row["In everyone else"]) == ("0.60", "0.10")
    assert row["Worse by"] == f"0.50 (at least {found['diff_low'][0]:.2f})"
    assert row["Excess patients"] == "50"
    assert "No subgroup" in found.clear().fair.style().as_raw_html()


def test_a_new_site_has_its_range_in_one_cell():
    result = SITES.fair.heterogeneity(across="site", metrics="equal_opportunity")
    (row,) = records(result)
    assert row["Mean difference"].startswith("0.20 (")
    assert row["p for heterogeneity"] == "<0.001"
    limits = result.select("predicted_low", "predicted_high").row(0)
    assert row["At a new site"] == "{:.2f} to {:.2f}".format(*limits)


def test_levels_show_one_group_and_its_own_rate():
    result = SITES.fair.trend(over="site", baseline=1, levels=True, metrics="equal_opportunity")
    rows = {(row["Site"], row["Group"]): row for row in records(result)}
    assert rows["2", "a"]["Value"] == wilson(800, 1000)
    assert rows["2", "the whole cohort"]["Value"] == wilson(1300, 2000)
    assert not any("2" in heading or "ifference" in heading for heading in rows["2", "a"])
