"""The score table, against scikit-learn and against the methods on rows."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score

import polars_fair
from polars_fair import InputError, read_counts
from polars_fair.formats.stored import recognise
from polars_fair.request.grid import edges_of
from polars_fair.storage.export import write_table
from polars_fair.storage.read import merged

NAMES = {"y_true": "y", "y_score": "s", "sensitive": "g"}
COHORT = {"y_true": "surgery", "y_score": ["risk_b", "risk_a"], "sensitive": ["race", "sex"]}
ALL = ["auroc", "brier", "observed_expected", "ece", "average_precision"]
EDGES = st.sampled_from([0, 1e-9, 1e-5, 0.0125, 0.1, 0.3, 0.7, 0.701, 0.999, 1 - 1e-9, 1])
SCORES = st.one_of(EDGES, st.floats(0, 1), st.floats(0.7, 0.701), st.floats(0, 1e-8))
ROW = st.tuples(
    st.sampled_from([0, 1, 0, 1, None]),
    SCORES,
    st.one_of(SCORES, st.none()),
    st.sampled_from(["a", "b", None]),
    st.sampled_from([9, 10]),
    st.sampled_from([0, 0.5, 1, 7.25]),
    st.integers(0, 3),
)
TYPES = {"y": pl.Int8, "s": float, "t": float, "g": str, "site": int, "w": float, "people": int}
FRAMES = st.lists(ROW, max_size=40).map(lambda rows: pl.DataFrame(rows, TYPES, orient="row"))
SAMPLING = st.fixed_dictionaries(
    {}, optional={"weight": st.just("w"), "frequency": st.just("people")}
)


def small(**columns):
    return pl.DataFrame({"y": [0, 1, 0, 1], "s": [0.1, 0.4, 0.4, 0.8], "g": "a"} | columns)


@given(FRAMES, SAMPLING)
def test_the_exact_auroc_lies_within_the_bounds(frame, sampling):
    table = frame.fair.score_counts(**NAMES, **sampling, incomplete="drop")
    complete = frame.drop_nulls("y").with_columns(mass=pl.lit(1.0))
    for name in sampling.values():
        complete = complete.with_columns(pl.col("mass") * pl.col(name))
    for found in table.fair.score_metrics().to_dicts():
        rows = complete.filter(pl.col("g").eq_missing(found["group"]), pl.col("mass") > 0)
        if rows["y"].n_unique() < 2:
            assert (found["auroc"], found["auroc_min"], found["auroc_max"]) == (None,) * 3
            assert found["note"]
            continue
        exact = roc_auc_score(rows["y"], rows["s"], sample_weight=rows["mass"])
        assert found["auroc_min"] <= min(exact, 1) <= found["auroc_max"]
        assert found["auroc"] == pytest.approx(
            (found["auroc_min"] + found["auroc_max"]) / 2, abs=1e-9
        )
        brier = brier_score_loss(rows["y"], rows["s"], sample_weight=rows["mass"])
        assert found["brier"] == pytest.approx(brier, abs=2.6e-7)


@given(FRAMES, SAMPLING, st.integers(0, 40))
def test_split_tables_add_up_to_the_whole(frame, sampling, cut):
    options = NAMES | sampling | {"y_score": ["s", "t"], "by": "site", "incomplete": "drop"}
    parts = pl.concat(own.fair.score_counts(**options) for own in (frame[:cut], frame[cut:]))
    assert_frame_equal(
        merged(recognise(parts), exact_labels=False).frame,
        frame.fair.score_counts(**options),
        rel_tol=1e-12,
    )


@given(FRAMES, SAMPLING, st.sampled_from([pl.Float16, pl.Float32, pl.Float64]), st.booleans())
def test_thresholds_give_the_counts_of_the_rows(frame, sampling, dtype, lazy):
    frame = frame.with_columns(pl.col("s", "t").cast(dtype))
    options = NAMES | sampling | {"y_score": ["t", "s"], "by": "site", "incomplete": "drop"}
    options["sensitive"] = ["g", ("g", "people")]
    threshold = {"s": [0, 1e-5, 0.0125, 0.3, 0.7, 0.701, 0.999999999, 1, 2], "t": 0.7}
    table = (frame.lazy() if lazy else frame).fair.score_counts(**options)
    found = table.fair.at_thresholds(threshold=threshold).lazy().collect()
    assert_frame_equal(found, frame.fair.counts(**options, threshold=threshold), rel_tol=1e-12)


@pytest.mark.parametrize(
    ("limits", "scores"),
    [
        ((0, 1), pl.int_range(1_001, eager=True).to_numpy() / 1_000),
        ((0, 1), np.arange(1_001, dtype=np.float32) / 1_000),
        ((0, 24), np.arange(25)),
        ((-8, 8), np.arange(-500, 501) * 16 / 1_000),
    ],
    ids=["thousandths", "float32", "points", "log-odds"],
)
def test_a_score_on_any_edge_is_flagged_there(limits, scores):
    frame = pl.DataFrame({"s": scores, "y": np.arange(scores.size) % 2, "g": "a"})
    options = NAMES | {"score_range": limits}
    threshold = [round(float(score), 6) for score in scores]
    found = frame.fair.score_counts(**options).fair.at_thresholds(threshold=threshold)
    assert (found["tp"] + found["fp"]).to_list() == [*range(scores.size, 0, -1)]
    assert_frame_equal(found, frame.fair.counts(**options, threshold=threshold))


@pytest.mark.parametrize("limits", [(0.0, 1.0), (-3.7, 24.0), (0.0, 1 / 3), (300.0, 8_500.0)])
def test_every_edge_is_accepted_as_a_threshold(limits):
    table = small(s=limits[0]).fair.score_counts(**NAMES, score_range=limits)
    assert table.fair.at_thresholds(threshold=edges_of(limits)).height == len(edges_of(limits))


@pytest.mark.parametrize(
    ("threshold", "nearest"), [(0.2502, "0.25,"), (0.022349, "0.0223,"), (0.4 + 1e-16, "0.4,")]
)
def test_another_threshold_is_an_error_that_names_the_nearest_edge(threshold, nearest):
    with pytest.raises(InputError, match=f"nearest edge is {nearest}") as caught:
        small().fair.score_counts(**NAMES).fair.at_thresholds(threshold=[0.1, threshold])
    assert caught.value.argument == "threshold"


def test_thresholds_by_name_must_be_those_of_the_models():
    table = small(t=0.5).fair.score_counts(**NAMES | {"y_score": ["s", "t"]})
    for threshold in ({"s": 0.5}, {"s": 0.5, "t": 0.5, "u": 0.5}, {"s": 0.5, "u": 0.5}):
        with pytest.raises(InputError, match="models are 's', 't'"):
            table.fair.at_thresholds(threshold=threshold)


@pytest.mark.parametrize("method", ["calibration", "compare_calibration", "score_metrics"])
@pytest.mark.parametrize("by", [None, []])
def test_a_table_gives_what_its_rows_give(glaucoma, method, by):
    rows = glaucoma.with_columns(pl.when(pl.int_range(pl.len()) % 50 > 0).then("surgery"))
    options = COHORT | {"incomplete": "drop"}
    table = rows.lazy().fair.score_counts(**options, by="site")
    more = {"confidence": 0.95} | ({"versus": "rest"} if method == "compare_calibration" else {})
    found = getattr(table.fair, method)(by=by, **more).collect()
    expected = getattr(rows.fair, method)(**options, by="site" if by is None else None, **more)
    close = {"score_metrics": 2e-3, "compare_calibration": 1e-4, "calibration": 1e-12}[method]
    assert_frame_equal(found.select(expected.columns), expected, abs_tol=close)


def test_tied_scores_give_the_exact_auroc_interval_and_precision():
    random = np.random.default_rng(0)
    y = random.random(2_000) < 0.2
    rows = pl.DataFrame({"y": y, "s": random.binomial(12, 0.3 + 0.2 * y), "g": "a"})
    options = {"confidence": 0.95, "metrics": ALL}
    found = rows.fair.score_counts(**NAMES, score_range=(0, 12)).fair.score_metrics(**options)
    expected = rows.fair.score_metrics(**NAMES, **options)
    assert_frame_equal(found.select(expected.columns), expected, rel_tol=1e-9)
    assert found["average_precision"][0] == pytest.approx(average_precision_score(y, rows["s"]))


def test_weights_that_are_whole_numbers_act_as_repeated_rows(glaucoma):
    rows = glaucoma.head(3_000).with_columns(w=pl.int_range(pl.len()) % 3 + 1)
    weighted, repeated = (
        rows.fair.score_counts(**COHORT, **{n: "w"}) for n in ("weight", "frequency")
    )
    for method in ("score_metrics", "calibration", "compare_calibration", "compare_scores"):
        found = (
            getattr(own.fair, method)().select(pl.selectors.float()) for own in (weighted, repeated)
        )
        assert_frame_equal(*found, rel_tol=1e-9)
    with pytest.raises(InputError, match="weighted table"):
        weighted.fair.compare_calibration(confidence=0.95)


def test_metrics_are_chosen_by_name():
    result = small().fair.score_metrics(**NAMES, metrics=["average_precision", "brier"])
    assert result.columns[3:] == ["average_precision", "brier", "excluded", "note"]
    assert result["average_precision"][0] == pytest.approx((1 + 2 / 3) / 2)
    with pytest.raises(InputError, match="Did you mean 'auroc'"):
        small().fair.score_metrics(**NAMES, metrics="auc")


def test_bins_must_be_made_of_the_tables_own():
    table = small(s=[0.1, 0.3333, 0.5, 0.9]).fair.score_counts(**NAMES)
    with pytest.raises(InputError, match=r"nearest edge is 0\.333,"):
        table.fair.calibration(bins=3)
    with pytest.raises(InputError, match=r"outside 0 to 0\.5"):
        table.fair.calibration(bins=[0, 0.5])
    assert table.fair.score_metrics(bins=3).select("ece", "note").row(0) == (
        None,
        "an edge in bins is not one of the table's",
    )


def test_a_score_outside_the_range_is_excluded_only_if_the_range_was_given():
    rows = small(s=[0.1, -1, 0.4, 0.8])
    with pytest.raises(InputError, match=r"outside 0 to 1 in 1 row.*score_range="):
        rows.fair.score_counts(**NAMES, incomplete="drop")
    table = rows.fair.score_counts(**NAMES, incomplete="drop", score_range=(0, 1))
    assert table.select("bin_low", "n", "excluded").row(-1) == (None, 0, 1)
    with pytest.raises(InputError, match="must be finite"):
        rows.fair.score_counts(**NAMES, score_range=(0, float("inf")))


@pytest.mark.parametrize("suffix", ["parquet", "csv", "json"])
def test_a_stored_table_comes_back_exactly(tmp_path, glaucoma, suffix):
    rows = glaucoma.head(500).with_columns(pl.col("risk_b").cast(pl.Float32), w=0.1)
    table = rows.fair.score_counts(**COHORT, by="site", weight="w")
    write_table(table, path := tmp_path / f"scores.{suffix}")
    assert_frame_equal(read_counts(path), table, check_exact=True)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda rows: rows.fair.score_counts(**NAMES, score_range=(0, 2)), "different ranges"),
        (lambda rows: rows.fair.counts(**NAMES, threshold=0.5), "scores into counts"),
        (lambda rows: rows.fair.score_counts(**NAMES, weight="y"), "with weight="),
    ],
    ids=["range", "kind", "weight"],
)
def test_tables_that_do_not_add_up_are_refused(tmp_path, other, message):
    tables = {"a": small().fair.score_counts(**NAMES), "b": other(small())}
    for name, table in tables.items():
        table.write_parquet(tmp_path / f"{name}.parquet")
    with pytest.raises(InputError, match=message) as caught:
        read_counts(tmp_path)
    assert all(f"{name}.parquet" in str(caught.value) for name in tables)
    with pytest.raises(InputError, match=message):
        pl.concat(tables.values(), how="diagonal").fair.score_metrics()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"positives": pl.col("positives") + 1}, r"not positives \+ negatives"),
        ({"excluded": -1}, "negative or null count"),
        ({"bin_low": pl.lit(None, float)}, "two ascending ends"),
        ({"range_high": pl.lit(None, float)}, "two ascending ends"),
        ({"score_negatives": pl.col("score_negatives") * 2}, "outside its bin"),
        ({"bin_high": 1.0}, "bins that overlap"),
        ({"group": 7}, "not String"),
    ],
)
def test_a_damaged_table_is_refused(damage, message):
    with pytest.raises(InputError, match=message):
        small().fair.score_counts(**NAMES).with_columns(**damage).fair.score_metrics()


def test_the_wrong_kind_of_table_is_named():
    table = small().fair.score_counts(**NAMES)
    for call, message in (
        (table.fair.compare, "is a score table.*at_thresholds"),
        (table.drop("bin_high").fair.calibration, "lacks 'bin_high'"),
        (lambda: table.fair.calibration(sensitive="g"), "already counted"),
        (small().fair.counts(**NAMES, threshold=0.5).fair.compare_scores, "not a score table"),
        (lambda: small().fair.score_metrics(y_true="y"), "need y_score= and sensitive="),
    ):
        with pytest.raises(InputError, match=message):
            call()


@pytest.mark.parametrize("versus", ["pairs", "rest"])
def test_the_plan_scans_once(tmp_path, versus):
    small().write_parquet(path := tmp_path / "rows.parquet")
    table = polars_fair.score_counts(pl.scan_parquet(path), **NAMES)
    plan = table.fair.compare_scores(versus=versus, confidence=0.95)
    graph = plan.show_graph(engine="streaming", plan_stage="physical", raw_output=True)
    assert graph.count("multi-scan") == 1


def test_net_benefit_is_the_published_formula():
    rows = small(y=[0, 1, 0, 1], s=[0.1, 0.3, 0.4, 0.8], w=[1, 2, 3, 4])
    result = rows.fair.counts(**NAMES, threshold=[0.2, 0.5, 1], weight="w").fair.net_benefit()
    assert result["net_benefit"].to_list() == [pytest.approx(0.6 - 0.3 / 4), 0.4, None]
    assert result["treat_all"].to_list() == [pytest.approx(0.5), pytest.approx(0.2), None]
    assert result["note"].is_null().to_list() == [True, True, False]
    with pytest.raises(InputError, match="with thresholds"):
        rows.fair.counts(y_true="y", y_pred="y", sensitive="g").fair.net_benefit()
