"""What the first page says, against the tables that it comes from."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from bench.simulations.reports import findings
from tests.report.pages import SCORED, UNEQUAL, Page, table

NUMBER = r"([<>]?[\d.,]*\d)"
SIDE = rf"{NUMBER}% of patients with race “(\w)” \({NUMBER} of {NUMBER}\)"
FINDING = re.compile(
    rf"{SIDE} and {SIDE}.*That is {NUMBER} points (more|fewer) \({NUMBER} to {NUMBER}\): "
    rf"about {NUMBER} (more|fewer) (?:.*In all, {NUMBER}% and {NUMBER}%)?"
)
# A metric, its one rate, and the cells of the share that a finding tells of and of the rest.
TOLD = [
    ("equal_opportunity", "tpr", ["fn"], ["tp"]),
    ("predictive_equality", "fpr", ["fp"], ["tn"]),
    ("predictive_parity", "ppv", ["fp"], ["tp"]),
    ("independence", "selection_rate", ["tp", "fp"], ["fn", "tn"]),
    ("overall_accuracy_equality", "accuracy", ["fp", "fn"], ["tp", "tn"]),
    ("sufficiency", "false_omission_rate", ["fn"], ["tn"]),
]

SOUND = (900, 200, 900, 1_600)


def shows(text, share):
    """Whether a number of points is that share, rounded."""
    return abs(float(text) - share * 100) <= 0.5001 * 10 ** -len(text.partition(".")[2])


@pytest.mark.parametrize(("metric", "rate", "bad", "good"), TOLD)
@pytest.mark.parametrize("seed", range(4))
def test_every_number_in_a_finding_is_that_of_its_table(report, metric, rate, bad, good, seed):
    random = np.random.default_rng(seed)
    counts = table(
        {
            g: (random.integers(100, 900, 4) * k).tolist()
            for g, k in zip("ABC", (1, 1, 4), strict=True)
        }
    )
    result = counts.fair.compare(metrics=metric, parts=True, confidence=0.95)
    cells = {row["group"]: row for row in counts.iter_rows(named=True)}
    said = report(counts, metrics=metric).findings
    said = [own for own in said if metric != "sufficiency" or "did not flag" in own]
    assert said
    for sentence in said:
        found = [text and text.replace(",", "") for text in FINDING.search(sentence).groups()]
        shares, sizes = [], []
        for share, group, hits, rows in (found[:4], found[4:8]):
            count, others = (sum(cells[group][cell] for cell in own) for own in (bad, good))
            assert (int(hits), int(rows), shows(share, count / int(rows))) == (
                count,
                count + others,
                True,
            )
            shares.append(count / int(rows))
            sizes.append(int(rows))
        gap, way, low, high, people, again, *prevalences = found[8:]
        first, second = sorted((found[1], found[5]))
        limits = result.filter(group_1=first, group_2=second).select(
            f"{rate}_diff_low", f"{rate}_diff_high"
        )
        assert all(map(shows, (low, high), sorted(map(abs, limits.row(0)))))
        assert shows(gap, abs(shares[0] - shares[1]))
        assert way == again == ("more" if shares[0] > shares[1] else "fewer")
        assert way == "more" or sizes[1] > 2 * sizes[0]
        assert int(people) == pytest.approx(abs(shares[0] - shares[1]) * sizes[0], rel=0.05)
        for text, group in zip(prevalences, (found[1], found[5]), strict=True):
            assert text is None or shows(
                text, (cells[group]["tp"] + cells[group]["fn"]) / cells[group]["n"]
            )


def test_a_finding_says_who_what_how_much_how_sure_and_how_many(report):
    assert report(UNEQUAL, outcome="went on to surgery").findings[0] == (
        "Of those who went on to surgery, the model missed 39% of Black patients (390 of 1,000) "
        "and 26% of White patients (260 of 1,000). That is 13 points more (9 to 17): about 130 "
        "more missed patients."
    )


def test_the_demos_first_finding_is_the_planted_one_and_is_quoted_in_the_manual(call):
    assert call("demo", "--report", "demo.html")[0] == 0
    page = Page(Path("demo.html").read_text(encoding="utf-8"), [])
    manual = (Path(__file__).parents[2] / "docs" / "report.md").read_text(encoding="utf-8")
    assert page.findings[0] == re.search(r"^> (.*)", manual, re.M)[1]
    assert re.search(r"surgery, model risk_b missed 47% of Black patients", page.findings[0])
    assert not any("risk_a" in finding for finding in page.findings)
    assert "From risk_b to risk_a" in page["models"]
    assert "Black vs White \N{MINUS SIGN}11.6" in page["models"]


def test_cohorts_with_no_gap_rarely_have_a_finding_and_a_real_one_leads():
    assert findings(0, runs=40)["any"] <= 0.05
    assert findings(0.35, runs=5)["first"] == 1


def test_the_rate_of_a_rest_is_that_of_its_groups_together(report):
    counts = table({"A": (10, 0, 90, 0), "B": (90, 0, 10, 0), "C": (150, 0, 150, 0)})
    chosen = {"versus": "rest", "groups": {"race": "A"}, "metrics": "equal_opportunity"}
    page = report(counts, **chosen, min_count=1)
    rest = "patients other than those with race “A”"
    assert f"(90 of 100) and 40% of {rest} (160 of 400)" in page.findings[0]


def test_two_groups_against_their_rests_are_one_finding(report):
    page = report(UNEQUAL, versus="rest", metrics="equal_opportunity")
    assert (len(page.findings), "more clear" in page["findings"]) == (1, False)


def test_a_tiny_or_missing_group_does_not_lead_and_shows_its_events(report):
    tiny = table({"Asian": (0, 7, 3, 150), None: (2, 1, 20, 100)})
    page = report(pl.concat([UNEQUAL, tiny]), metrics="equal_opportunity", min_count=1)
    assert "Black patients" in page.findings[0]
    assert not any("Asian" in finding for finding in page.findings)
    assert "“Asian” (sensitivity 0 of 3)" in page["unknown"]


def test_five_findings_are_on_the_first_page_some_follow_and_the_rest_are_counted(report):
    counts = pl.concat(UNEQUAL.with_columns(site=site) for site in range(16))
    page = report(counts, metrics="equal_opportunity")
    assert [page[part].count("the model missed") for part in ("findings", "more")] == [5, 7]
    assert "4 more clear differences" in page["findings"]


def test_equal_groups_are_not_called_fair_and_the_gap_that_could_be_missed_is_stated(report):
    page = report(counts := table({"Black": (20,) * 4, "White": (20,) * 4}))
    reach = counts.fair.compare(parts=True, confidence=0.95)["tpr_diff_high"].item()
    assert page.findings == []
    assert (
        f"sensitivity of up to {reach * 100:.1f} points by race could have been" in page["unknown"]
    )
    assert re.findall(r"[^.]*(?<![-_])\bfair\b", " ".join(page.sections.values())) == [
        " This report cannot tell you that a model is fair"
    ]


@pytest.mark.parametrize(
    ("tolerance", "badge", "tally"),
    [
        (0.05, "Beyond tolerance", "Beyond it: 1"),
        (0.13, "Clear; cannot tell if within tolerance", "Cannot tell: 1"),
        (0.3, "Clear, within tolerance", "Within it: 1"),
    ],
)
def test_a_badge_never_hides_cannot_tell(report, tolerance, badge, tally):
    page = report(UNEQUAL, metrics="equal_opportunity", tolerance=tolerance)
    assert re.search(rf"Black vs White 13.0 \(8.[89] to 17.0\) {badge}", page["gaps"])
    assert badge in page["findings"]
    assert tally in page["gaps"]


def test_the_clearest_gap_beyond_the_tolerance_is_named(report):
    counts = table({"A": SOUND, "B": (990, 200, 810, 1_600), "C": (60, 30, 240, 270)})
    chosen = {"metrics": "equal_opportunity"}
    result = counts.fair.check(**chosen, tolerance=0.1).filter(group_1="B", group_2="C")
    low, high = (result[end].item() * 100 for end in ("low", "high"))
    assert (
        f"in equal opportunity, by race, between “B” and “C”: 35.0 points ({low:.1f} to {high:.1f})"
        in report(counts, **chosen, tolerance=0.1)["verdict"]
    )
    assert "clearest" not in report(counts, **chosen, tolerance=0.5)["verdict"]


def test_an_undefined_gap_is_explained_and_qualifies_a_pass(report):
    counts = table({"A": SOUND, "B": SOUND, "C": (0, 200, 0, 1_600)})
    page = report(counts, metrics="equal_opportunity", tolerance=0.1)
    assert "Undefined: 2; within it: 1." in page["gaps"]
    assert "cannot be told" in page["verdict"]
    assert "“C” (sensitivity 0 of 0)" in page["unknown"]
    assert "A vs C undefined no positive outcomes in C" in page["gaps"]


def test_a_model_that_flags_nobody_is_not_within_the_tolerance(report, glaucoma):
    page = report(glaucoma, **SCORED | {"threshold": 20}, tolerance=0.1)
    assert "The model flags nobody, so a small gap there means nothing" in page["performance"]
    assert "nothing was checked" in page["findings"]
    assert "cannot be told" in page["verdict"]


def test_what_was_audited(report):
    rows = pl.DataFrame(
        {"y": [1, 0, 0, 1, None], "p": 1, "g": ["a", "a", "a", None, "a"], "id": [1, 1, 2, 3, 4]}
    )
    options = {"y_true": "y", "y_pred": ["p", "y"], "sensitive": "g", "incomplete": "drop"}
    options |= {"min_count": 1}
    page = report(
        rows, **options, about={"model": "v2", "Patients": "adults", "intended_use": "triage"}
    )
    assert (
        "Model v2 Period Not stated Intended use triage Patients, as stated adults"
        in page["audited"]
    )
    assert "Outcome 2 patients (50.0%) had the outcome Excluded 1 record (20.0%)" in page["audited"]
    assert "a 3 1 excluded 33.3%" in page["groups"]
    assert "counts from 1 to 10" in page["unknown"]
    assert "Patients 3, with 4 visits" in report(rows, **options, cluster="id", by="p")["audited"]


def test_the_diabetes_data_has_its_patients_visits_and_scikit_learns_results(report, public_data):
    from sklearn import metrics

    rows = pl.read_parquet(public_data / "diabetes.parquet")
    options = {"y_true": "readmitted", "y_score": "score", "threshold": 0.15, "sensitive": "race"}
    page, y, flags = (
        report(rows.lazy(), **options, cluster="patient_nbr"),
        rows["readmitted"],
        rows["score"] >= 0.15,
    )
    assert "69,987, with 99,340 visits" in page["audited"]
    shares = (metrics.recall_score(y, flags), metrics.precision_score(y, flags), flags.mean())
    assert f"The model {metrics.roc_auc_score(y, rows['score']):.3f} " in page["performance"]
    assert re.findall(r"[\d.]+%", page["performance"]) == [f"{share:.1%}" for share in shares]
    expected = pl.read_csv(public_data / "diabetes.expected-scores.csv").filter(attribute="race")
    for group, auroc in expected.select("group", "auroc").iter_rows():
        assert float(re.search(rf"{group} (0\.\d+)", page["validation"])[1]) == pytest.approx(
            auroc, abs=7e-4
        )


def test_sources_that_were_pooled_differently_are_pointed_out(report):
    other = table({"pooled: Asian, Black": (20,) * 4, "White": (20,) * 4})
    assert "merged in one source" in report(pl.concat([UNEQUAL, other]))["unknown"]
    assert "merged in one source" not in report(other)["unknown"]


def test_a_real_group_named_all_known_is_worded_like_any_other(report):
    def said(name):
        return report(UNEQUAL.with_columns(pl.col("group").replace("White", name)))["findings"]

    assert said("all known") == said("any other").replace("any other", "all known")


def test_the_worst_served_group_is_told_of_after_the_best_served(report):
    counts = table(
        {
            "Black": (6_000, 0, 4_000, 0),
            "White": (2_100, 0, 900, 0),
            "Hispanic": (60, 0, 140, 0),
        }
    )
    said = report(counts, metrics="equal_opportunity").findings
    assert any("missed 70% of Hispanic patients" in own for own in said)


def test_clear_gaps_in_scores_are_pointed_out_beside_no_finding(report):
    random = np.random.default_rng(0)
    risk = random.random(8_000)
    rows = pl.DataFrame({"y": random.random(8_000) < risk, "s": risk, "g": [*"ab"] * 4_000})
    score = pl.when(pl.col("g") == "a").then("s").otherwise(0.5 + (pl.col("s") - 0.5) / 4)
    page = report(rows, y_true="y", y_score=score, threshold=0.5, sensitive="g")
    assert page.findings == []
    assert "1 clear gap in calibration (by g, between" in page["findings"]


def test_scores_alone_say_what_was_not_checked_and_what_could_be_missed(report, glaucoma):
    scores = glaucoma.fair.score_counts(y_true="surgery", y_score="risk_a", sensitive="sex")
    reach = scores.fair.compare_scores(confidence=0.95)["auroc_gap_high"].item()
    unknown = report(scores, tolerance=0.1)["unknown"]
    assert "the tolerance was not checked" in unknown
    assert f"a gap in AUROC of up to {reach:.3f} by sex could have been missed" in unknown


@pytest.mark.filterwarnings("error")
def test_a_group_that_was_mostly_excluded_is_named(report):
    lost = table({"Asian": (0, 0, 0, 0), "Other": (0, 0, 0, 0)}).with_columns(
        excluded=pl.Series([900, 4])
    )
    counts = pl.concat([UNEQUAL, lost], how="vertical_relaxed")
    unknown = report(counts, tolerance=0.1, min_count=1)["unknown"]
    assert "excluded for race “Asian” (900 of 900) and race “Other” (4 of 4)" in unknown
    assert "excluded for race “Asian”, so a gap there may be hidden" in report(counts)["unknown"]


def test_no_model_is_left_out_of_the_tallies_or_of_what_could_be_missed(report):
    sizes = {f"m{index}": 900 if index < 5 else 20 for index in range(6)}
    cells = {model: (2 * n, n, n, 4 * n) for model, n in sizes.items()}
    counts = pl.concat(table({"A": own, "B": own}, model=model) for model, own in cells.items())
    page = report(counts, metrics="equal_opportunity", tolerance=0.1, min_count=1)
    reach = counts.fair.compare(parts=True, confidence=0.95)["tpr_diff_high"].max() * 100
    assert (
        f"5 other models or thresholds, a gap in sensitivity of up to {reach:.1f}"
        in page["unknown"]
    )
    assert re.search(r"3 other models.* 3 gaps .*Cannot tell: 1; within it: 2", page["gaps"])


def test_headings_in_about_keep_their_case_and_fill_the_usual_ones(report):
    page = report(UNEQUAL, about={"eGFR": "2021 equation", "Intended Use": "triage"})
    assert "Intended use triage eGFR 2021 equation" in page["audited"]


def test_a_reversed_score_is_named_and_is_not_within_the_tolerance(report, glaucoma):
    rows = glaucoma.with_columns(risk_b=1 - pl.col("risk_a"))
    page = report(rows, **SCORED | {"threshold": 0.8}, tolerance=0.1)
    assert "is reversed" in page["performance"]
    assert "within tolerance" not in page.source.lower()
