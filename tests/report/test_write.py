"""The report from each kind of input, and its evidence."""

import html
import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import vl_convert
from polars.io.plugins import register_io_source

import polars_fair
from polars_fair import InputError, write_report
from tests.report.pages import SCORED, UNEQUAL, Page, table


def test_rows_a_score_table_and_counts_give_the_same_findings_and_tables(report, glaucoma):
    eager, lazy = report(glaucoma, **SCORED), report(glaucoma.lazy(), **SCORED)
    scores = glaucoma.fair.score_counts(
        y_true="surgery", y_score="risk_b", sensitive="race", by="site"
    )
    binned, stored = (
        report(scores, threshold=0.2, by=[]),
        report(glaucoma.fair.counts(**SCORED, by="site"), by=[]),
    )
    assert eager.sections == lazy.sections
    # Counts have no scores, so they lack only the closing line on those.
    assert binned["findings"] == eager["findings"]
    assert stored["findings"] == eager["findings"].partition(" Tested apart, the scores")[0]
    for name in ("audited", "unknown", "groups", "gaps"):
        assert stored[name] == binned[name] == eager[name]
    # The report's own bins are coarser, which widens the interval of AUROC a little.
    assert all("The model 0.822 (0.81" in own["performance"] for own in (binned, eager))
    assert (
        binned.sections.keys()
        == eager.sections.keys()
        == {*stored.sections, "scores", "thresholds"}
    )
    assert "they need patient rows or a score table" in stored["method"]


def test_a_score_table_with_no_threshold_is_judged_by_its_ranking(report, glaucoma):
    noisy = pl.when(pl.col("sex") == "Male").then(
        (pl.col("risk_a") + pl.col("patient_id") % 97 / 97) / 2
    )
    scores = glaucoma.fair.score_counts(
        y_true="surgery", y_score=noisy.otherwise("risk_a"), sensitive="sex"
    )
    page, row = report(scores), scores.fair.compare_scores(confidence=0.95).row(0, named=True)
    assert page.findings == [
        "The model ranked Male patients less well than Female patients: an AUROC of "
        "{auroc_2:.3f} against {auroc_1:.3f}. That is {auroc_gap:.3f} less ({auroc_gap_low:.3f} to "
        "{auroc_gap_high:.3f}), for {n_2:,} patients.".format(**row)
    ]
    assert "No threshold was given" in page["unknown"]
    assert "Sensitivity" not in page["performance"] + page["groups"]


TWO = {"y_score": ["risk_a", "risk_b"], "baseline": "risk_a"}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weight": "age", "sensitive": ["race", "sex"]},
        {"cluster": "age", "by": "sex"},
        TWO | {"over": "month"},
        TWO | {"cluster": "age", "over": "month", "by": "sex", "sensitive": ["race", "site"]},
        {"y_score": None, "threshold": None, "y_pred": ["surgery", "flag"], "baseline": "flag"},
    ],
    ids=str,
)
def test_the_rows_are_read_once(report, glaucoma, options):
    rows = glaucoma.head(5_000).with_columns(
        month=pl.col("patient_id") % 9, flag=pl.col("age") > 70
    )
    started = []

    def read(columns, predicate, *_):
        started.append(True)
        yield rows.filter(True if predicate is None else predicate).select(columns or rows.columns)

    report(register_io_source(read, schema=rows.schema), **SCORED | options)
    assert len(started) == 1


def test_periods_give_a_section_and_are_pooled_elsewhere(report, glaucoma):
    month = pl.col("patient_id") % 10 + 1
    rows = glaucoma.with_columns(
        month=month, risk_b=pl.when(month > 6).then("risk_b").otherwise("risk_a")
    )
    options = SCORED | {"versus": {"race": "White"}, "metrics": "predictive_equality"}
    page = report(rows, **options, over="month", baseline=4, draw=True)
    assert page["gaps"] == report(rows, **options)["gaps"]
    assert "Period 1 to 10" in page["audited"]
    assert "As of 10, 1 of 4 differences" in page["findings"]
    assert re.search(r"Black vs White race False alarm rate -1\d 7", page["time"])
    assert "<svg" in page.source.partition('id="time"')[2]


def test_an_enums_groups_come_in_its_own_order(report, glaucoma):
    order = ["White", "Hispanic", "Black", "Asian"]
    page = report(glaucoma.cast({"race": pl.Enum(order)}), **SCORED)
    assert re.findall(r"(White|Hispanic|Black|Asian) [\d,]+ ", page["groups"]) == order


def test_counts_that_were_concatenated_are_added_up(report):
    assert (
        "Black 10,000 20.0% (19.2 to 20.8) 2,000 of 10,000"
        in report(pl.concat([UNEQUAL, UNEQUAL]))["groups"]
    )


def test_a_score_that_is_no_probability_loses_only_its_calibration(report, glaucoma):
    options = {"y_score": {"risk": "risk_a", "points": pl.col("risk_a") * 100}}
    page = report(glaucoma, **SCORED | options | {"threshold": {"risk": 0.2, "points": 20}})
    assert "Calibration and net benefit are left out for points" in page["method"]
    assert re.findall(r"(?:risk|points) (0\.\d+)", page["performance"]) == ["0.826"] * 2
    assert not any("Calibration · points" in figure["title"]["text"] for figure in page.figures)


def test_frequencies_give_the_scores_of_repeated_rows(report, glaucoma):
    rows = glaucoma.head(3_000)
    once, repeated = (
        report(rows.with_columns(k=2), **SCORED, frequency="k"),
        report(pl.concat([rows] * 2), **SCORED),
    )
    assert (once["scores"], once["performance"]) == (repeated["scores"], repeated["performance"])


def test_a_long_sweep_is_cut_in_the_details_and_whole_in_its_curves(report, glaucoma):
    page = report(glaucoma.fair.counts(**SCORED | {"threshold": [i / 10 for i in range(1, 10)]}))
    assert "7 of 9 models and thresholds" in page["method"]
    assert len(page.findings) == 2
    assert "the model at threshold 0." in page.findings[0]
    assert len({point["x"] for point in page.figures[-1]["data"]["values"]}) == 9


def test_of_many_strata_and_groups_the_one_with_a_gap_stays_in_detail(report):
    alike = {f"group {i}": (500,) * 4 for i in range(70)}
    sites = [table({"a": (500,) * 4, "b": (500,) * 4}, site=i) for i in range(30)]
    sites.append(table({**alike, "odd": (100, 500, 900, 500)}, site=30))
    page = report(pl.concat(sites), metrics="equal_opportunity")
    assert "24 of 31 attributes and strata" in page["method"]
    assert "at most 60 groups" in page["method"]
    assert "odd 2,000" in page["groups"].partition("site: 30")[2]
    assert "The 30 clearest of 2,485 pairs." in page["gaps"]


def test_the_printed_call_repeats_the_report(report, glaucoma, tmp_path, monkeypatch):
    options = {"sensitive": [("race", "sex")], "versus": "largest", "tolerance": 0.1}
    page = report(glaucoma, **SCORED | options, min_count=11, parts=True, ratios=True)
    call = html.unescape(re.search(r"<pre>(.*)</pre>", page.source, re.S)[1])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(vl_convert, "vegalite_to_svg", lambda *_, **__: "<svg></svg>")
    exec(call, {"polars_fair": polars_fair, "rows": glaucoma})
    assert (
        Page((tmp_path / "report.html").read_text(encoding="utf-8"), []).sections == page.sections
    )
    assert f"polars-fair {polars_fair.__version__}" in page["method"]
    assert "First group over second" in page["gaps"]


def test_no_value_of_a_patient_reaches_the_page(report):
    rows = pl.DataFrame({"mrn": [7654321, 7654322, 7654323, 7654324], "g": [*"aabb"]})
    page = report(
        rows,
        y_true=pl.col("mrn").is_in([7654321, 7654323]),
        y_score={"m": np.array([11.123457, 52.5, 3.0, 97.654321])},
        threshold=50,
        min_count=1,
        sensitive="g",
    )
    assert not re.search(r"654|123457", page.source + str([f["title"] for f in page.figures]))
    assert "y_true=<expression on 'mrn'>" in page["method"]
    assert {point["x"] for point in page.figures[-1]["data"]["values"]} == {3, 11, 50, 52, 97}


def test_no_rows_give_a_report_that_says_so(report, glaucoma):
    page = report(glaucoma.clear(), **SCORED, tolerance=0.1)
    assert "nothing was checked" in page["findings"]


@pytest.mark.parametrize(
    ("scores", "threshold"),
    [
        ([0.5] * 4, 0.5),
        ([float("inf"), float("-inf"), 1e300, -1e300], float("inf")),
        ([None] * 4, 0.5),
        ([True, False, True, True], 1),
    ],
)
def test_odd_scores_are_drawn(report, scores, threshold):
    rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": scores, "g": [*"aabb"]})
    options = {"y_score": "s", "threshold": threshold, "incomplete": "drop", "draw": True}
    page = report(rows, y_true="y", sensitive="g", metrics="independence", min_count=1, **options)
    assert "<svg" in page.source
    assert (
        "not shown" in report(rows, y_true="y", sensitive="g", **options).source or None in scores
    )
    assert not re.search(r"NaN|\bnan\b|None", page.source)


@pytest.mark.parametrize("name", ["stratum", "series", "label", "rank", "*"])
def test_a_stratum_may_have_a_name_that_the_report_uses(report, glaucoma, name):
    page = report(glaucoma.head(2000).rename({"sex": name}), **SCORED, by=name, tolerance=0.1)
    assert all(f"race · {name}: Female" in page[part] for part in ("gaps", "scores"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y_true": None}, "applies to patient rows"),
        ({"sensitive": None}, "needs sensitive="),
        ({"tolerance": "low"}, "tolerance= takes"),
        ({"min_count": 0}, "min_count= must"),
        ({"about": {"Model": 2}}, "about= takes"),
        ({"baseline": "risk_a"}, "two or more"),
        ({"over": "month"}, "no by column 'month'"),
        ({"title": 7}, "title= takes text"),
        ({"versus": {"race": "Blue"}}, "names the group 'Blue'"),
    ],
)
def test_a_refusal_leaves_the_old_report_alone(glaucoma, tmp_path, options, message):
    path = tmp_path / "audit.html"
    path.write_text("old")
    with pytest.raises(InputError, match=message):
        write_report(glaucoma.lazy(), path=path, **SCORED | options)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("audit.html", "old")]


def test_without_the_extra_the_error_names_it(tmp_path):
    code = (
        "import sys; sys.modules['jinja2'] = None; import polars, polars_fair;"
        "polars_fair.write_report(polars.DataFrame(), path='audit.html')"
    )
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert "pip install 'polars-fair[report]'" in run.stderr


def test_placeholders_are_refused_and_with_a_range_leave_calibration_in(report, glaucoma):
    rows = glaucoma.with_columns(risk_b=pl.when(pl.col("age") > 85).then(-1).otherwise("risk_b"))
    with pytest.raises(InputError, match="score_range="):
        report(rows.lazy(), **SCORED)
    page = report(rows.lazy(), **SCORED, score_range=(0, 1), incomplete="drop")
    assert "Calibration gap" in page["scores"]


def test_tables_counted_in_one_scan_are_those_counted_apart(report, glaucoma):
    rows = glaucoma.head(6_000).with_columns(month=pl.col("patient_id") % 9)
    options = SCORED | TWO | {"cluster": "age", "over": "month"}
    assert report(rows.lazy(), **options).sections == report(rows, **options).sections


def test_periods_do_not_turn_a_returning_patient_into_many(report, glaucoma):
    months = pl.DataFrame({"month": range(12)})
    rows, options = (
        glaucoma.head(1_500).join(months, how="cross"),
        SCORED | {"cluster": "patient_id"},
    )
    for more in ({}, {"min_count": 1}):
        whole, watched = (report(rows, **options, **more, **o) for o in ({}, {"over": "month"}))
        assert all(whole[name] == watched[name] for name in ("unknown", "groups", "gaps"))
    stored = rows.fair.counts(**options, by="month")
    said = report(stored, over="month")["findings"]
    assert ("may be due to chance" in said, "at most 5%" in said) == (False, True)
    # Twelve visits of one patient do not pass for twelve patients.
    groups = report(stored, over="month")["groups"]
    assert glaucoma.head(1_500).filter("surgery", pl.col("race").is_null()).height < 22
    assert "(missing) not shown" in groups
