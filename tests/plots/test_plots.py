"""Plots are judged by what Vega draws from them, not by their specifications."""

import inspect
import sys
import xml.etree.ElementTree as ET

import altair
import polars as pl
import pytest
import vl_convert

from polars_fair import InputError, plots

# Independence is 0.5 for a against b, 0.25 for a against c, and 0.25 for b against c.
# Nobody in c has the outcome.
ROWS = pl.DataFrame(
    {
        "y": [1, 1, 0, 0, 1, 1, 0, 0, 0, 0, 0, 0],
        "p": [1, 1, 1, 0, 1, 0, 0, 0, 1, 1, 0, 0],
        "s": [0.9, 0.7, 0.7, 0.1, 0.7, 0.3, 0.3, 0.1, 0.7, 0.7, 0.1, 0.1],
        "g": [*"aaaabbbbcccc"],
    }
)
PREDICTED = {"y_true": "y", "y_pred": "p", "sensitive": "g"}
SCORED = {"y_true": "y", "y_score": "s", "sensitive": "g"}
SWEEP = ROWS.fair.counts(**SCORED, threshold=[0.2, 0.5, 0.8])
SCORES = ROWS.fair.score_counts(**SCORED)


@pytest.fixture(autouse=True)
def _vega_logs_no_error(capfd):
    yield
    assert "ERROR" not in capfd.readouterr().err


def drawn(chart):
    """The scene's items by mark type, or by role for those of axes, legends and titles."""
    found = {}

    def visit(mark):
        kind = mark["marktype"] if mark["role"] == "mark" else mark["role"]
        for item in mark["items"]:
            if item.get("opacity") != 0:
                found.setdefault(kind, []).append(item)
            for child in item.get("items", []):
                visit(child)

    visit(vl_convert.vegalite_to_scenegraph(chart.to_dict(validate=False))["scenegraph"])
    return found


def texts(items):
    return [" ".join(t) if isinstance(t := item["text"], list) else t for item in items]


def titles(scene):
    return texts(item for item in scene["title-text"] if item.get("fontWeight") == "bold")


def test_gaps_and_the_tolerance_are_drawn_to_one_scale():
    scene = drawn(ROWS.fair.independence(**PREDICTED).fair.plot.gaps(tolerance=0.1))
    (line,) = scene["rule"]
    points = sorted(scene["symbol"], key=lambda point: point["y"])
    assert [point["x"] / line["x"] for point in points] == pytest.approx([5, 2.5, 2.5])
    assert {"a vs b", "a vs c", "b vs c"} <= {*texts(scene["axis-label"])}


def test_an_interval_spans_its_limits():
    result = ROWS.fair.independence(**PREDICTED, confidence=0.5).head(1)
    scene = drawn(result.lazy().fair.plot.gaps())
    (rule,), (point,) = scene["rule"], scene["symbol"]
    limits = [0.5 * rule[end] / point["x"] for end in ("x", "x2")]
    assert limits == pytest.approx(result.select("independence_low", "independence_high").row(0))


def test_a_check_brings_its_own_tolerance():
    checked = ROWS.fair.audit(**PREDICTED).fair.check(
        tolerance={"independence": 0.25}, confidence=None
    )
    scene = drawn(checked.fair.plot.gaps())
    assert scene["rule"][0]["x"] == pytest.approx(min(point["x"] for point in scene["symbol"]))


def test_an_undefined_gap_is_a_word_and_not_a_point():
    scene = drawn(ROWS.fair.audit(**PREDICTED).fair.plot.gaps(metrics="equalized_odds"))
    assert len(scene["symbol"]) == 1
    assert texts(scene["text"]) == ["undefined"] * 2


def test_a_cut_panel_keeps_the_largest_gap_and_counts_what_it_left_out():
    scene = drawn(ROWS.fair.equalized_odds(**PREDICTED).fair.plot.gaps(top=1))
    assert "a vs b" in texts(scene["axis-label"])
    assert texts(scene["title-subtitle"]) == [
        "The 1 largest of 3 pairs. Undefined among the others: 2."
    ]


def test_nobody_the_missing_group_and_its_namesake_are_told_apart():
    rows = pl.DataFrame({"y": 1, "p": 1, "g": ["(missing)", None], "h": "x"})
    result = rows.fair.independence(y_true="y", y_pred="p", sensitive=["g", "h"])
    labels = texts(drawn(result.fair.plot.gaps())["axis-label"])
    assert {'"(missing)" vs (missing)', "x vs (nobody)"} <= {*labels}


def test_rates_are_drawn_in_proportion_and_an_undefined_one_is_marked():
    scene = drawn(ROWS.fair.counts(**PREDICTED).fair.rates().fair.plot.rates(rates="tpr"))
    a, b = sorted(scene["symbol"], key=lambda point: point["y"])
    assert b["x"] / a["x"] == pytest.approx(0.5)
    assert texts(scene["text"]) == ["undefined"]


def test_models_are_colours_and_shapes_and_strata_are_panels():
    rows = pl.concat(ROWS.with_columns(pl.lit(year).alias("*")) for year in (2020, 2021))
    counts = rows.fair.counts(**PREDICTED | {"y_pred": ["p", "y"]}, by="*")
    scene = drawn(counts.fair.plot.rates(rates="accuracy"))
    assert titles(scene) == ["g · *: 2020", "g · *: 2021"]
    assert {(point["fill"], point["shape"]) for point in scene["symbol"]} == {
        ("#0072B2", "circle"),
        ("#D55E00", "square"),
    }


def test_more_models_than_colours_get_more_panels():
    counts = ROWS.fair.counts(**PREDICTED | {"y_pred": {f"m{i}": "p" for i in range(9)}})
    scene = drawn(counts.fair.plot.rates(rates="accuracy"))
    assert len(titles(scene)) == 2
    assert len(scene["symbol"]) == 27


def test_labels_that_are_cut_to_the_same_text_keep_their_own_rows():
    rows = ROWS.with_columns(g="start " * 40 + pl.col("g") + " end" * 40)
    scene = drawn(rows.fair.counts(**PREDICTED).fair.plot.rates(rates="accuracy"))
    assert len({point["y"] for point in scene["symbol"]}) == 3


def test_a_matrix_shows_each_pair_twice_and_marks_the_undefined():
    scene = drawn(ROWS.fair.audit(**PREDICTED).fair.plot.matrix(metric="equalized_odds"))
    assert sorted(texts(scene["text"])) == ["1.00"] * 2 + ["?"] * 4


def test_a_matrix_against_the_rest_has_one_cell_for_each_group():
    scene = drawn(ROWS.fair.independence(**PREDICTED, versus="rest").fair.plot.matrix())
    assert sorted(texts(scene["text"])) == ["0.00", "0.38", "0.38"]


def test_calibration_puts_the_observed_rate_over_the_mean_score():
    rows = pl.DataFrame({"y": [1, 0], "s": 0.25, "g": "a"})
    scene = drawn(rows.fair.calibration(**SCORED).fair.plot.calibration())
    (point,), (diagonal,) = scene["symbol"], scene["rule"]
    # Both scales end at 0.75, just above the point. The scene counts y from the top.
    drawn_at = (point["x"] / diagonal["x2"], 1 - point["y"] / diagonal["y"])
    assert drawn_at == pytest.approx((0.25 / 0.75, 0.5 / 0.75))


def test_a_group_with_only_excluded_rows_is_named_under_the_calibration_title():
    rows = pl.DataFrame({"y": [1, None], "s": 0.25, "g": ["a", "b"]})
    scene = drawn(rows.fair.calibration(**SCORED, incomplete="drop").fair.plot.calibration())
    assert texts(scene["title-subtitle"]) == ["Undefined, with no rows counted: b."]


def test_an_undefined_rate_in_a_sweep_is_marked_outside_the_plotted_range():
    scene = drawn(SWEEP.fair.rates().fair.plot.thresholds(rates="ppv"))
    assert len(scene["symbol"]) == 7
    assert texts(scene["text"]) == ["?", "?"]
    assert all(mark["y"] < 0 for mark in scene["text"])


def test_the_comparison_of_a_sweep_has_a_line_for_each_pair():
    scene = drawn(SWEEP.fair.compare(metrics="independence").fair.plot.thresholds())
    assert texts(scene["legend-label"]) == ["a vs b", "a vs c", "b vs c"]
    assert len(scene["symbol"]) == 9


def test_a_label_stays_text_in_a_saved_svg_and_a_png_saves(tmp_path):
    labels = {"a": "<script>x</script>", "b": "__proto__", "c": "'\\\x00\"{{1}}"}
    chart = (
        ROWS.with_columns(pl.col("g").replace(labels)).fair.counts(**PREDICTED).fair.plot.rates()
    )
    chart.save(tmp_path / "rates.svg")
    chart.save(tmp_path / "rates.png")
    svg = ET.parse(tmp_path / "rates.svg").getroot()
    shown = {text.replace("\N{ZERO WIDTH SPACE}", "") for text in svg.itertext()}
    assert {"<script>x</script>", "__proto__", "'\\ \"{{1}}"} <= shown
    assert (tmp_path / "rates.png").read_bytes().startswith(b"\x89PNG")


def test_a_label_cannot_close_the_script_that_shows_a_chart_in_a_notebook():
    markup = "</SCRIPT><!--<img src=x>"
    rows = ROWS.with_columns(pl.col("g").replace({"a": markup}).alias(markup))
    counts = rows.fair.counts(y_true="y", y_pred={markup: "p"}, sensitive=markup)
    page = counts.fair.plot.rates(rates="tpr").to_html()
    assert "img src=x" in page
    assert "</SCRIPT" not in page
    assert "<!--" not in page


def test_a_chart_can_be_restyled_without_changing_the_next():
    result = ROWS.fair.independence(**PREDICTED)
    chart = result.fair.plot.gaps().properties(title="Ours").configure_axis(labelFontSize=20)
    assert {label["fontSize"] for label in drawn(chart)["axis-label"]} == {20}
    assert {label["fontSize"] for label in drawn(result.fair.plot.gaps())["axis-label"]} == {10}


def test_charts_combine_and_each_keeps_its_own_data():
    gaps, rates = ROWS.fair.independence(**PREDICTED).fair.plot.gaps(), SWEEP.fair.plot.thresholds()
    points = [len(drawn(own)["symbol"]) for own in (gaps, rates)]
    theirs = altair.Chart(ROWS).mark_point().encode(x="s")
    for whole in (theirs | (gaps & rates), (gaps | rates) & theirs):
        assert len(drawn(whole)["symbol"]) == sum(points) + ROWS.height


@pytest.mark.parametrize("table", [SCORES, SWEEP], ids=["scores", "sweep"])
def test_a_roc_curve_climbs_from_corner_to_corner_and_names_a_group_without_one(table):
    scene = drawn(table.fair.plot.roc())
    curve = [(p["x"] / 280, 1 - p["y"] / 240) for p in scene["line"] if p["stroke"] == "#0072B2"]
    assert (curve[0], curve[-1], sorted(curve)) == ((0, 0), (1, 1), curve)
    assert {(0, 0.5), (0.5, 1)} <= {*curve}
    assert "without both outcomes: c." in str(scene["title-subtitle"])


def test_auroc_is_a_point_for_each_group_or_is_marked_undefined():
    for table in (SCORES, ROWS.fair.score_metrics(**SCORED)):
        scene = drawn(table.fair.plot.auroc())
        assert [own["text"] for own in scene["text"]] == ["undefined"]
        assert len(scene["symbol"]) == 2


def test_a_decision_curve_has_the_model_and_treating_everyone():
    for table in (SWEEP, SWEEP.fair.net_benefit()):
        dashed = [
            bool(point.get("strokeDash")) for point in drawn(table.fair.plot.net_benefit())["line"]
        ]
        assert (sum(dashed), len(dashed)) == (9, 18)


@pytest.mark.parametrize(
    "plot",
    [
        lambda: RESULT.fair.plot.gaps(tolerance=0.1),
        lambda: RESULT.fair.plot.matrix(metric="sufficiency"),
        lambda: SWEEP.fair.plot.rates(),
        lambda: SWEEP.fair.plot.thresholds(),
        lambda: ROWS.fair.calibration(**SCORED).fair.plot.calibration(),
    ],
)
def test_every_chart_is_valid_vega_lite(plot):
    assert plot().to_dict(validate=True)["vconcat"]


RESULT = ROWS.fair.audit(**PREDICTED)


@pytest.mark.parametrize(
    ("plot", "table", "options", "message"),
    [
        (plots.gaps, ROWS, {}, "This is not a comparison"),
        (plots.gaps, RESULT.clear(), {}, "no rows to plot"),
        (plots.gaps, RESULT, {"top": 0}, "top= takes"),
        (plots.gaps, RESULT, {"tolerance": -1}, "tolerance= takes"),
        (plots.gaps, RESULT, {"metrics": "predictive_parity"}, "This table has only"),
        (plots.gaps, pl.concat([RESULT, RESULT]), {}, "several rows for one point"),
        (
            plots.gaps,
            RESULT.join(pl.DataFrame({"site": range(101)}), how="cross"),
            {},
            "100 panels",
        ),
        (plots.matrix, RESULT, {}, "A matrix shows one metric"),
        (plots.matrix, RESULT.clear(), {}, "no rows to plot"),
        (plots.rates, RESULT, {}, r"Plot the result of rates\(\)"),
        (plots.rates, SWEEP, {"rates": "tpt"}, "Did you mean 'tpr'"),
        (plots.rates, SWEEP.clear(), {}, "no rows to plot"),
        (plots.calibration, SWEEP, {}, r"Plot the result of calibration\(\)"),
        (plots.thresholds, RESULT, {}, "a list in threshold="),
    ],
)
def test_a_table_or_option_that_does_not_fit_is_refused(plot, table, options, message):
    with pytest.raises(InputError, match=message):
        plot(table, **options)


def test_without_altair_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "altair", None)
    with pytest.raises(ImportError, match=r"pip install 'polars-fair\[report\]'"):
        RESULT.fair.plot.gaps()


@pytest.mark.parametrize("name", plots.__all__)
def test_each_plot_is_a_method_whose_help_describes_its_options(name):
    method = getattr(RESULT.fair.plot, name)
    assert all(
        f"    {option}: " in method.__doc__ for option in inspect.signature(method).parameters
    )
