"""The plots of performance, subgroups, sites and levels, and rates by their clinical names."""

import polars as pl
import pytest

from polars_fair import InputError
from tests.display.test_validation import COUNTS, SITES, counted
from tests.plots.test_plots import SWEEP, drawn, texts, titles

RECALL = {"metrics": "equal_opportunity"}


@pytest.fixture(autouse=True)
def _vega_logs_no_error(capfd):
    yield
    assert "ERROR" not in capfd.readouterr().err


def downwards(items):
    return sorted(items, key=lambda item: item["y"])


def test_sites_their_mean_and_a_new_site_are_drawn_to_one_scale():
    scene = drawn(SITES.lazy().fair.plot.sites(across="site", **RECALL))
    (zero,) = (rule["x"] for rule in scene["rule"] if rule.get("strokeDash"))
    points = downwards(scene["symbol"])
    unit = (points[0]["x"] - zero) / 0.1
    assert [(p["x"] - zero) / unit for p in points] == pytest.approx([0.1, 0.2, 0.3, 0.2, 0.2])
    assert [p["shape"] == "diamond" for p in points] == [False, False, False, True, True]
    *_, mean, new = downwards(rule for rule in scene["rule"] if not rule.get("strokeDash"))
    limits = [(rule[end] - zero) / unit for rule in (mean, new) for end in ("x", "x2")]
    result = SITES.fair.heterogeneity(across="site", **RECALL)
    assert limits == pytest.approx(result.select("^(diff|predicted)_(low|high)$").row(0))


def test_a_site_with_no_cases_and_a_range_from_two_sites_are_undefined():
    empty = counted({"a": (0, 9, 0, 90), "b": (5, 9, 5, 90)}, site=9)
    scene = drawn(pl.concat([SITES.head(4), empty]).fair.plot.sites(across="site", **RECALL))
    assert (texts(scene["text"]), len(scene["symbol"])) == (["undefined"] * 2, 3)


def test_performance_draws_the_cohort_and_then_each_group():
    scene = drawn(COUNTS.fair.performance().fair.plot.performance(measures="recall"))
    cohort, a, b = (point["x"] for point in downwards(scene["symbol"]))
    assert (cohort - b) / (a - b) == pytest.approx((790 / 1050 - 0.6) / (0.76 - 0.6))
    assert texts(scene["text"]) == ["undefined"]
    assert {"the whole cohort", "race: a", "race: (missing)"} <= {*texts(scene["axis-label"])}
    with pytest.raises(InputError) as caught:
        COUNTS.fair.performance().fair.plot.performance(measures="auroc")
    assert caught.value.argument == "measures"


def test_a_sweep_has_a_column_for_each_threshold_and_calibration_has_its_line(glaucoma):
    table = glaucoma.head(2_000).fair.performance(
        y_true="surgery", y_score="risk_b", threshold=[0.1, 0.3], sensitive="sex"
    )
    scene = drawn(table.fair.plot.performance(measures=["sensitivity", "calibration_slope"]))
    assert {"Sensitivity at 0.1", "Sensitivity at 0.3"} <= {*texts(scene["title-text"])}
    assert len(scene["symbol"]) == 9
    assert sum(bool(rule.get("strokeDash")) for rule in scene["rule"]) == 1


def test_a_subgroup_is_drawn_beside_everyone_else():
    rows = pl.DataFrame({"g": [*"aabb"], "y": 1, "p": [1, 0, 1, 0], "k": [40, 60, 360, 40]})
    found = rows.fair.find_subgroups(y_true="y", y_pred="p", sensitive="g", frequency="k")
    scene = drawn(found.fair.plot.subgroups())
    own, rest = downwards(scene["symbol"])
    assert own["x"] / rest["x"] == pytest.approx(6)
    assert titles(scene) == ["False negative rate"]
    with pytest.raises(InputError):
        found.clear().fair.plot.subgroups()


def test_levels_are_each_groups_own_rate_from_zero():
    result = SITES.fair.trend(over="site", baseline=1, levels=True, **RECALL)
    scene = drawn(result.fair.plot.trend(rates="sensitivity"))
    assert sorted(texts(scene["legend-label"])) == ["a", "b", "the whole cohort"]
    scene = drawn(result.filter(group_1="a").fair.plot.trend())
    heights = [200 - point["y"] for point in sorted(scene["line"], key=lambda point: point["x"])]
    assert [height / heights[0] for height in heights] == pytest.approx([1, 7 / 6, 8 / 6])


def test_points_stay_in_the_middle_of_their_rows_beside_a_chart_of_other_series():
    alone = SITES.fair.plot.sites(across="site", **RECALL)
    both = drawn(alone | SWEEP.fair.plot.rates(rates="fpr"))
    expected = [point["y"] for point in drawn(alone)["symbol"]]
    assert [point["y"] for point in both["symbol"][:5]] == pytest.approx(expected)


def test_the_floors_of_a_check_are_not_drawn_as_gaps():
    counts, floor = COUNTS.head(2), {"at_least": {"sensitivity": 0.7}}
    scene = drawn(counts.fair.check(tolerance=0.5, **RECALL, **floor).fair.plot.gaps())
    assert (len(scene["symbol"]), titles(scene)) == (1, ["race"])
    with pytest.raises(InputError):
        counts.fair.check(**floor).fair.plot.gaps()


@pytest.mark.parametrize(
    ("alias", "rate"),
    [("sensitivity", "tpr"), ("recall", "tpr"), ("specificity", "tnr"), ("precision", "ppv")],
)
@pytest.mark.parametrize(
    ("plot", "argument"), [("rates", "rates"), ("thresholds", "rates"), ("tradeoff", "performance")]
)
def test_a_rate_can_have_its_clinical_name(plot, argument, alias, rate):
    by_alias, by_column = (
        getattr(SWEEP.fair.plot, plot)(**{argument: name}).to_dict(validate=False)
        for name in (alias, rate)
    )
    assert by_alias == by_column
