"""Clustered tables, excluded cases and the largest weight, against a plain loop."""

from bisect import bisect_right
from collections import Counter, defaultdict

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from polars_fair import InputError
from polars_fair.request.grid import bucket_edges
from tests import oracle
from tests.frames import attributes, cohorts, run, strata, ways

EDGES = bucket_edges((0.0, 1.0))
MODELS = [
    {"y_pred": ["p"]},
    {"y_pred": ["q", "p"]},
    {"y_score": ["s"], "threshold": [0.1, 0.5, 0.7]},
    {"y_score": ["s", "t"], "threshold": [0.3, 1.0]},
]
samplings = st.sampled_from(
    [{}, {"weight": "w"}, {"frequency": "times"}, {"weight": "w", "frequency": "times"}]
)
clusters = st.sampled_from(["patient", "mrn"])
scores = st.sampled_from([["s"], ["t", "s"]])


def prepared(frame):
    """Add a second score, and text ids of which some share a bucket."""
    mrn = pl.format("MRN-{}", pl.int_range(pl.len()) % 50)
    return frame.with_columns(t=pl.col("w") / 2.5, mrn=mrn)


def add_row(totals, row, cell, sampling, score=None):
    """Add a row to one key's totals. An excluded row has no `cell`."""
    times = row["times"] if "frequency" in sampling else 1
    if cell is None:
        totals.update(excluded=times, excluded_positives=times * (row["y"] == 1))
        return
    weight = row["w"] if "weight" in sampling else 1
    totals.update({"n": times, cell: times})
    if score is not None:
        totals[f"score_{cell}"] += times * weight * score
    if "weight" in sampling:
        totals.update({f"w_{cell}": times * weight, f"w2_{cell}": times * weight**2})
        totals["w_max"] = max(totals["w_max"], weight)


def placed(frame, sensitive, by, models):
    """Each row once for every model and attribute, with its keys and whether it is complete."""
    for row in frame.iter_rows(named=True):
        complete = all(row[name] is not None for name in ("y", *models))
        for model in models:
            for attribute in sensitive:
                group = oracle.group_of(row, attribute)
                keys = (*(row[name] for name in by), model, " & ".join(attribute), group)
                yield row, model, keys, complete


def assert_totals(table, keys, expected):
    """Every other column of the table is a total, and only those that are not zero are compared."""
    assert not table.select(keys).is_duplicated().any()
    assert table.height == len(expected)
    found = {
        (tuple(row[key] for key in keys), name): value
        for row in table.iter_rows(named=True)
        for name, value in row.items()
        if name not in keys and value
    }
    wanted = {(key, name): value for key, own in expected.items() for name, value in (+own).items()}
    assert found == pytest.approx(wanted, rel=1e-9)


@pytest.mark.parametrize("cluster", [None, "patient", "mrn"])
@given(cohorts(), attributes, strata, st.sampled_from(MODELS), samplings, ways)
def test_counts_match_a_loop_by_bucket(cluster, frame, sensitive, by, model, sampling, way):
    frame, expected = prepared(frame), defaultdict(Counter)
    names = model.get("y_pred") or model["y_score"]
    for row, name, keys, complete in placed(frame, sensitive, by, names):
        bucket = [oracle.bucket(row[cluster])] if cluster else []
        for threshold in model.get("threshold", [None]):
            cell = oracle.CELLS[row["y"], row[name] >= (threshold or 1)] if complete else None
            variant = [threshold] if threshold else []
            add_row(expected[*keys, *variant, *bucket], row, cell, sampling)
    options = {"sensitive": sensitive, "by": by, "cluster": cluster, "incomplete": "drop"}
    table = run(way, frame, "counts", **options, **model, **sampling)
    keys = [*by, "model", "attribute", "group"]
    keys += ["threshold"] * ("threshold" in model) + ["cluster_bucket"] * bool(cluster)
    assert_totals(table, keys, expected)


@given(cohorts(), attributes, strata, scores, samplings, clusters, ways)
def test_score_tables_match_a_loop_by_bucket(frame, sensitive, by, names, sampling, cluster, way):
    frame, expected = prepared(frame), defaultdict(Counter)
    for row, name, keys, complete in placed(frame, sensitive, by, names):
        level = bisect_right(EDGES, row[name]) if complete else None
        cell = ("negatives", "positives")[row["y"]] if complete else None
        totals = expected[*keys, level, oracle.bucket(row[cluster])]
        add_row(totals, row, cell, sampling, row[name])
        del totals["n"]
    options = {"sensitive": sensitive, "by": by, "y_score": names, "incomplete": "drop"} | sampling
    table = run(way, frame, "score_counts", **options, cluster=cluster)
    plain = run(way, frame, "score_counts", **options)

    fine = table.filter(pl.col("cluster_bucket").is_null())
    assert_frame_equal(fine.select(plain.columns), plain, rel_tol=1e-9)
    for low, level in fine.drop_nulls("bin_low").select("bin_low", "bucket_bin").rows():
        assert level == bisect_right(EDGES, low)
    assert table["n"].sum() == plain["n"].sum()
    keys = [*by, "model", "attribute", "group", "bucket_bin", "cluster_bucket"]
    totals = pl.col("^bucket_.*$").exclude("bucket_bin").name.map(lambda name: name[7:])
    assert_totals(table.drop_nulls("cluster_bucket").select(*keys, totals), keys, expected)


@given(cohorts(), attributes, strata, scores, samplings, clusters)
def test_a_score_table_gives_the_counts_at_its_coarse_edges(
    frame, sensitive, by, names, sampling, cluster
):
    options = {"sensitive": sensitive, "by": by, "y_score": names, "cluster": cluster}
    options |= {"incomplete": "drop", **sampling}
    table = run("eager", prepared(frame), "score_counts", **options)
    expected = run("eager", prepared(frame), "counts", threshold=EDGES, **options)
    assert_frame_equal(table.fair.at_thresholds(threshold=EDGES), expected, rel_tol=1e-9)


@pytest.mark.parametrize("threshold", [0.11, 0.45, 0.999])
def test_a_threshold_inside_a_coarse_bin_is_refused(threshold):
    rows = pl.DataFrame({"y": [0, 1, 1], "s": [0.1, 0.45, 0.9], "g": "a", "id": [1, 1, 2]})
    plain = run("eager", rows, "score_counts", y_score="s")
    assert plain.fair.at_thresholds(threshold=threshold).height == 1
    clustered = run("eager", rows, "score_counts", y_score="s", cluster="id")
    with pytest.raises(InputError) as caught:
        clustered.fair.at_thresholds(threshold=[0.5, threshold])
    assert caught.value.argument == "threshold"
