"""`style()` on every kind of result, and on labels that could act."""

import html
import re

import polars as pl
import pytest

from polars_fair import InputError

NAMES = {"y_true": "surgery", "sensitive": "race"}
LEVEL = {"confidence": 0.95}


def cells(styled):
    rows = re.findall(r"<tr.*?</tr>", styled.as_raw_html(), re.S)
    return [[*map(html.unescape, re.findall(r"<t[dh] [^>]*>(.*?)</t[dh]>", row))] for row in rows]


def test_an_estimate_and_its_interval_share_a_cell(glaucoma):
    result = glaucoma.lazy().fair.equalized_odds(
        **NAMES, y_score="risk_b", threshold=0.125, versus="largest", **LEVEL
    )
    header, _, black, _, missing = cells(result.fair.style())
    value = "{:.2f} ({:.2f} to {:.2f})".format(*result.collect().row(1)[6:9])
    assert black == [
        "0.125",
        "race",
        "Black",
        "White",
        "8,600",
        "24,236",
        value,
        "<0.001",
        "0",
        "0",
        "",
    ]
    assert (header[6:8], missing[2]) == (["Equalized odds", "Equalized odds p"], "(missing)")


def test_every_result_has_a_row_for_each_of_its_own(glaucoma):
    rows = glaucoma.head(300).with_columns(year=2024 + pl.col("age") % 2)
    scored = NAMES | {"y_score": ["risk_a", "risk_b"], "by": "year"}
    counts, scores = (
        rows.fair.counts(**scored, threshold=[0.1, 0.3]),
        rows.fair.score_counts(**scored),
    )
    audit = counts.fair.compare(parts=True, ratios=True, versus="largest", **LEVEL)
    results = [
        *(
            counts,
            counts.clear(),
            counts.fair.rates(overall=True, **LEVEL),
            counts.fair.net_benefit(),
        ),
        *(audit, audit.fair.worst(), audit.fair.check(tolerance=0.1).head(9), scores.head(9)),
        *(scores.fair.score_metrics(**LEVEL), scores.fair.compare_scores(**LEVEL)),
        *(scores.fair.calibration(bins=2, **LEVEL), scores.fair.compare_calibration(**LEVEL)),
        counts.fair.choose_thresholds(miss_cost=4),
        counts.fair.trend(over="year", baseline=1).head(9),
        rows.fair.compare_models(**scored, threshold=0.2, baseline="risk_a", **LEVEL).head(9),
    ]
    for result in results:
        _, *body = cells(styled := result.fair.style())
        assert [row[0] for row in body] == result["year"].cast(pl.String).to_list()
        assert not re.search(r"None|nan|null", str(body) + styled.as_latex())


def test_an_undefined_value_a_lone_group_and_the_cohort_are_named():
    counts = pl.DataFrame({"y": [0], "g": "a"}).fair.counts(y_true="y", y_pred="y", sensitive="g")
    assert cells(counts.fair.compare().fair.style())[1][2:6] == ["(nobody)", "1", "0", "undefined"]
    assert cells(counts.fair.rates(overall=True).fair.style())[2][1] == "the whole cohort"


def test_labels_names_and_notes_stay_text():
    text = r"<script>**x**</script> \input{y} 5% & $_#~^ {{z}}"
    rows = pl.DataFrame({"p": 1, text: ["[18, 40)", "*", text], "g": text})
    styled = rows.fair.counts(y_pred="p", sensitive="g", by=text).fair.style(
        title=text, about={"k": text}
    )
    page, latex = styled.as_raw_html(), styled.as_latex()
    assert "<script" not in page
    assert html.unescape(page).replace("\u200c", "").count(text) >= 6
    assert not re.search(r"\\input|(?<!\\)[%$#]|\{\{z", latex)
    assert not re.search(r"(\\\\|\])\s*[\[*]", latex.partition(r"\toprule")[2])
    assert "[18, 40)" in latex


@pytest.mark.parametrize("options", [{"decimals": -1}, {"title": 1}, {"about": "text"}], ids=str)
def test_bad_arguments_are_refused(options):
    with pytest.raises(InputError) as caught:
        pl.DataFrame({"n": [1]}).fair.style(**options)
    assert caught.value.argument == next(iter(options))
