import html
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import vl_convert

import polars_fair
from polars_fair import InputError, InputWarning
from polars_fair.api import write_report
from polars_fair.report import scoring

SCORED = {"y_true": "surgery", "y_score": "risk_b", "threshold": 0.2, "sensitive": "race"}


def table(groups, **keys):
    """A counts table from each group's tp, fp, fn and tn."""
    return pl.DataFrame(
        [
            {**keys, "attribute": "race", "group": group, "n": sum(cells), "excluded": 0}
            | dict(zip(("tp", "fp", "fn", "tn"), cells, strict=True))
            for group, cells in groups.items()
        ]
    )


UNEQUAL = table({"Black": (610, 400, 390, 3600), "White": (740, 400, 260, 3600)})


class Page:
    """A written report, and the data that its charts were drawn from."""

    def __init__(self, source, figures):
        self.source, self.figures = source, figures
        self.sections = {
            anchor: " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())
            for anchor, body in re.findall(r'<section id="(\w+)">(.*?)</section>', source, re.S)
        }

    def __getitem__(self, anchor):
        return self.sections[anchor]


@pytest.fixture
def report(tmp_path, monkeypatch, capfd):
    """Write a report. Drawing is the slow step, so it is done only when asked for."""

    def write(frame, *, draw=False, **options):
        figures, original = [], vl_convert.vegalite_to_svg

        def record(figure, **settings):
            figures.append(figure)
            return original(figure, **settings) if draw else "<svg></svg>"

        with monkeypatch.context() as patch:
            patch.setattr(vl_convert, "vegalite_to_svg", record)
            write_report(frame, path=tmp_path / "audit.html", **options)
        assert "ERROR" not in capfd.readouterr().err
        return Page((tmp_path / "audit.html").read_text(encoding="utf-8"), figures)

    return write


def test_the_clearest_finding_comes_first_in_plain_words(report):
    findings = report(UNEQUAL, outcome="went on to surgery")["findings"]
    first = findings.partition("Clear differences")[2]
    assert first.startswith(
        " Clear difference race Are patients with the same outcome flagged equally often? "
        "Of the patients who went on to surgery, the model flagged 61% of Black patients and 74% "
        "of White patients."
    )


def test_the_rate_of_a_rest_is_that_of_its_groups_together(report):
    counts = table({"A": (90, 0, 10, 0), "B": (10, 0, 90, 0), "C": (150, 0, 150, 0)})
    page = report(counts, versus="rest", groups={"race": "A"}, metrics="equal_opportunity")
    assert "90% of patients with race “A” and 40% of patients with race “non-A”" in page["findings"]


def test_a_tiny_groups_chance_gap_does_not_lead(report):
    counts = pl.concat([UNEQUAL, table({"Asian": (0, 0, 1, 0)})])
    clear = report(counts, metrics="equal_opportunity")["findings"].partition("Possible")[0]
    assert "Black patients" in clear
    assert "Asian" not in clear


@pytest.mark.parametrize(
    ("tolerance", "status"),
    [(0.05, "Beyond tolerance"), (0.13, "Clear difference"), (0.3, "Clear, within tolerance")],
)
def test_a_gap_of_13_points_is_held_to_the_tolerance(report, tolerance, status):
    page = report(UNEQUAL, metrics="equal_opportunity", tolerance=tolerance)
    assert f"Black vs White {status} 13.0 " in page["equal_opportunity"]


def test_a_tolerance_for_one_metric_judges_no_other(report):
    page = report(UNEQUAL, tolerance={"equalized_odds": 0.01})
    assert "Beyond tolerance" in page["equalized_odds"]
    assert "tolerance" not in page["sufficiency"]


def test_equal_groups_are_not_called_fair_and_the_doubt_is_stated(report):
    page = report(table({"Black": (20,) * 4, "White": (20,) * 4}))
    assert re.search(r"no difference is clear, but gaps of up to \d+\.\d points", page["findings"])
    everything = " ".join(page.sections.values())
    assert re.findall(r"[^.]*(?<![-_])\bfair\b", everything) == [
        " This report cannot tell you that a model is fair"
    ]


def test_an_undefined_gap_is_explained_and_qualifies_a_pass(report):
    counts = table({"A": (900,) * 4, "B": (900,) * 4, "C": (0, 900, 0, 900)})
    page = report(counts, metrics="equal_opportunity", tolerance=0.1)
    assert "within the tolerance. Some comparisons could not be made." in page["findings"]
    assert "2 of 3 comparisons could not be made" in page["findings"]
    assert "A vs C undefined no positive outcomes in C" in page["equal_opportunity"]


def test_the_cohort_accounts_for_missing_groups_and_excluded_rows(report):
    rows = pl.DataFrame({"y": [1, 0, 0, 1, None], "p": 1, "g": ["a", "a", "a", None, "a"]})
    page = report(rows, y_true="y", y_pred=["p", "y"], sensitive="g", incomplete="drop")
    assert "4 patients counted, of whom 2 (50.0%) had the outcome. Another 1 had" in page["cohort"]
    assert "Not recorded for 1 patient (25.0%)" in page["cohort"]
    assert "Excluded a 3 75.0% 1 33.3% 1 (missing) 1 25.0% 1 100.0% 0" in page["cohort"]
    assert "Counts from 1 to 10 can be read" in page["findings"]


def test_rows_lazy_rows_and_stored_counts_give_the_same_metrics(report, glaucoma):
    eager, lazy = report(glaucoma, **SCORED), report(glaucoma.lazy(), **SCORED)
    counts = glaucoma.fair.counts(**SCORED, by="site")
    stored = report(counts, by=[])
    assert eager.sections == lazy.sections
    assert all(stored[name] == eager[name] for name in ("cohort", "equalized_odds", "sufficiency"))
    assert {"calibration_gap", "auroc", "thresholds"} == {*eager.sections} - {*stored.sections}
    assert "they need patient rows" in stored["findings"]


def test_counts_that_were_concatenated_are_added_up(report):
    page = report(pl.concat([UNEQUAL, UNEQUAL]))
    assert "Excluded Black 10,000 50.0% 2,000 20.0% 0 White" in page["cohort"]


def test_sources_that_were_pooled_differently_are_pointed_out(report):
    other = table({"pooled: Asian, Black": (20,) * 4, "White": (20,) * 4})
    assert "merged in one source" in report(pl.concat([UNEQUAL, other]))["findings"]
    assert "merged in one source" not in report(other)["findings"]


def test_the_planted_disparity_leads_and_the_other_model_is_beside_it(report, glaucoma):
    options = {"y_score": ["risk_a", "risk_b"], "outcome": "went on to surgery"}
    page = report(glaucoma, **SCORED | options, draw=True)
    docs = Path(__file__).parents[2] / "docs" / "report.md"
    quoted = re.search(r"^> (.*)", docs.read_text(encoding="utf-8"), re.M)[1]
    assert re.search(r"Of the patients .*?\.", page["findings"])[0] == quoted
    assert "Model risk_b By race: there are clear differences." in page["findings"]
    assert "Model risk_a By race: no difference is clear" in page["findings"]
    assert "Pair risk_a risk_b" in page["equalized_odds"]
    assert page.source.count("<svg") == len(page.figures) == 17


def test_the_aurocs_are_scikit_learns(report, public_data):
    rows = pl.scan_parquet(public_data / "diabetes.parquet")
    page = report(rows, y_true="readmitted", y_score="score", threshold=0.5, sensitive="race")
    expected = pl.read_csv(public_data / "diabetes.expected-scores.csv").filter(attribute="race")
    assert expected.height
    for group, auroc in expected.select("group", "auroc").iter_rows():
        assert f"{group} {auroc:.3f} " in page["auroc"]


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
    assert "First group over second" in page["independence"]


def test_no_value_of_a_patient_reaches_the_page(report):
    rows = pl.DataFrame({"mrn": [7654321, 7654322, 7654323, 7654324], "g": [*"aabb"]})
    page = report(
        rows,
        y_true=pl.col("mrn").is_in([7654321, 7654323]),
        y_score={"m": np.array([11.123457, 52.5, 3.0, 97.654321])},
        threshold=50,
        sensitive="g",
    )
    assert not re.search(r"654|123457", page.source + str([f["title"] for f in page.figures]))
    assert "y_true=<expression on 'mrn'>" in page["method"]
    swept = {point["x"] for point in page.figures[-1]["data"]["values"]}
    assert swept == set(range(5, 100, 5))


def test_min_count_gives_the_very_report_of_the_pooled_counts_charts_included(report, glaucoma):
    rows = glaucoma.head(1500)
    protected = report(rows, **SCORED, min_count=11)
    pooled = report(rows.fair.counts(**SCORED).fair.pool_small())
    assert protected.figures == pooled.figures
    assert protected["cohort"] == pooled["cohort"]
    assert protected.sections.keys() == pooled.sections.keys()
    assert "pooled: Asian, " in protected["cohort"]
    assert "Calibration, AUROC and other thresholds are left out" in protected["findings"]


def test_a_withheld_stratum_is_announced_and_in_no_total(report):
    counts = pl.concat(
        [UNEQUAL.with_columns(site=pl.lit("Large")), table({"Black": (1, 1, 1, 0)}, site="Tiny")],
        how="diagonal",
    )
    with pytest.warns(InputWarning, match="Withheld 1 of 2 strata"):
        page = report(counts, min_count=11)
    assert "Withheld 1 of 2 strata" in page["findings"]
    assert "10,000 patients counted" in page["cohort"]
    assert "Tiny" not in page.source


def test_no_rows_give_a_report_that_says_so(report, glaucoma):
    page = report(glaucoma.clear(), **SCORED, tolerance=0.1)
    assert "nothing was checked" in page["findings"]
    assert "made from counts" not in page["findings"]


def test_a_score_that_is_no_probability_loses_only_its_calibration(report, glaucoma):
    points = pl.when(pl.col("age") < 90).then(pl.col("risk_a") * 100)
    options = {"y_score": {"risk": "risk_b", "points": points}, "incomplete": "drop"}
    page = report(glaucoma, **SCORED | options | {"threshold": {"risk": 0.2, "points": 20}})
    same_rows = report(
        glaucoma.filter(pl.col("age") < 90), **SCORED | {"y_score": {"risk": "risk_b"}}
    )
    assert "Calibration is left out for points" in page["findings"]
    assert page["calibration_gap"] == same_rows["calibration_gap"]
    assert "AUROC Group risk points" in page["auroc"]


@pytest.mark.parametrize("argument", ["weight", "frequency"])
def test_scores_are_not_summarised_without_their_weights(report, glaucoma, argument):
    page = report(glaucoma, **SCORED, **{argument: "age"})
    assert "Calibration and AUROC are left out" in page["findings"]
    assert {"auroc", "calibration_gap"}.isdisjoint(page.sections)
    assert "thresholds" in page.sections


def test_with_clusters_no_interval_treats_rows_as_independent(report, glaucoma):
    page = report(glaucoma, **SCORED, cluster=pl.col("patient_id") // 3)
    assert not re.search(r"\d to \d", page["auroc"])
    assert "Calibration gaps" not in page["calibration_gap"]


def test_too_many_scores_to_hold_leave_auroc_out(report, glaucoma, monkeypatch):
    monkeypatch.setattr(scoring, "MAX_SCORES_HELD", 39_089)
    page = report(glaucoma, **SCORED)
    assert "AUROC is left out" in page["findings"]
    assert "auroc" not in page.sections


def test_a_long_sweep_is_cut_in_the_details_and_whole_in_its_curves(report, glaucoma):
    page = report(glaucoma.fair.counts(**SCORED | {"threshold": [i / 10 for i in range(1, 10)]}))
    assert "7 of 9 models and thresholds" in page["findings"]
    assert "the model at threshold 0." in page["findings"]
    assert len({point["x"] for point in page.figures[-1]["data"]["values"]}) == 9


def test_of_many_strata_and_groups_the_one_with_a_gap_stays_in_detail(report):
    alike = {f"group {i}": (500,) * 4 for i in range(70)}
    sites = [table({"a": (500,) * 4, "b": (500,) * 4}, site=i) for i in range(30)]
    sites.append(table({**alike, "odd": (100, 500, 900, 500)}, site=30))
    page = report(pl.concat(sites), metrics="equal_opportunity")
    assert "24 of 31 attributes and strata" in page["findings"]
    assert "at most 60 groups" in page["findings"]
    assert "odd 2,000" in page["cohort"].partition("site: 30")[2]
    assert "The 15 clearest of 2,485 pairs." in page["equal_opportunity"]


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
    page = report(rows, y_true="y", sensitive="g", metrics="independence", **options)
    assert "<svg" in page.source.partition('id="thresholds"')[2]
    assert not re.search(r"NaN|\bnan\b|None", page.source)


@pytest.mark.parametrize("name", ["stratum", "series", "label", "rank", "*"])
def test_a_stratum_may_have_a_name_that_the_report_uses(report, glaucoma, name):
    page = report(glaucoma.head(2000).rename({"sex": name}), **SCORED, by=name, tolerance=0.1)
    assert all(f"race · {name}: Female" in page[part] for part in ("independence", "auroc"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y_true": None}, "applies to patient rows"),
        ({"sensitive": None}, "needs sensitive="),
        ({"tolerance": "low"}, "tolerance= takes"),
        ({"min_count": 0}, "min_count= must"),
        ({"title": 7}, "title= takes text"),
        ({"versus": {"race": "Blue"}}, "names the group 'Blue'"),
        ({"min_count": 11, "threshold": [0.1, 0.2]}, "A sweep cannot be protected"),
        (
            {
                "min_count": 11,
                "y_score": {"low": "risk_a", "high": "risk_a"},
                "threshold": {"low": 0.2, "high": 0.2001},
            },
            "they are one score",
        ),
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


def test_a_real_group_named_all_known_is_worded_like_any_other(report):
    def findings(name):
        return report(UNEQUAL.with_columns(pl.col("group").replace("White", name)))["findings"]

    assert findings("all known") == findings("any other").replace("any other", "all known")


def test_a_model_that_flags_nobody_is_not_within_the_tolerance(report, glaucoma):
    top = report(glaucoma, **SCORED | {"threshold": 20}, tolerance=0.1)["findings"]
    assert "The model flags nobody, so there is no gap to measure" in top
    assert "within the tolerance" not in top


def test_the_top_gives_the_excluded_share(report):
    assert (
        "79% of the rows were excluded" in report(UNEQUAL.with_columns(excluded=18_810))["findings"]
    )


def test_placeholders_are_warned_of_and_with_a_range_leave_calibration_in(report, glaucoma):
    rows = glaucoma.with_columns(risk_b=pl.when(pl.col("age") > 85).then(-1).otherwise("risk_b"))
    with pytest.warns(InputWarning, match="score_range="):
        assert "calibration_gap" not in report(rows.lazy(), **SCORED).sections
    page = report(rows.lazy(), **SCORED, score_range=(0, 1), incomplete="drop")
    assert "calibration_gap" in page.sections


def test_pooled_clustered_strata_get_a_notice(report, glaucoma):
    counts = glaucoma.fair.counts(**SCORED, cluster="patient_id", by="site")
    assert "too narrow if patients return" in report(counts, by=[])["findings"]
