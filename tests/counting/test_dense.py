"""The kernel for dense tables agrees with a plain loop, however its rows arrive."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.io.plugins import register_io_source
from polars.testing import assert_frame_equal

import polars_fair
from polars_fair.counting.strategies import dense
from polars_fair.request.grid import bins_of
from polars_fair.request.levels import levels_reached

EDGES = bins_of((0.0, 1.0))
CUTS = [k / 20 for k in range(1, 20)]
NAMES = {"y_true": "y", "y_score": "s", "sensitive": ["g", "h"], "incomplete": "drop"}


def cohort(seed, dtype, levels):
    """Half of the scores are on an edge. Each third of the rows brings new groups."""
    random, size = np.random.default_rng(seed), 3_000
    scores = np.where(
        random.random(size) < 0.5,
        random.choice([*EDGES[1:-1:97], *CUTS], size),
        random.random(size),
    )
    groups = random.integers(0, levels, size) + np.arange(size) // 1_000 * levels // 2
    rows = pl.DataFrame(
        {
            "y": random.random(size) < 0.3,
            "s": pl.Series(scores).cast(dtype),
            "g": pl.Series(groups).cast(pl.String),
            "h": random.integers(0, 3, size) * 10**12,
            "site": random.integers(0, 2, size),
            "w": random.integers(1, 9, size) / 4,
        }
    )
    return rows.with_columns(
        pl.when(pl.lit(pl.Series(random.random(size) < 0.97))).then(c) for c in "ysg"
    )


def in_batches(rows):
    def source(columns, *_):
        yield from rows.select(columns or rows.columns).iter_slices(1_000)

    return register_io_source(source, schema=rows.schema)


def complete(rows):
    for row in rows.drop_nulls(["y", "s"]).iter_rows(named=True):
        for name in "gh":
            yield (row["site"], name, None if row[name] is None else str(row[name])), row


def rounded(edges, dtype):
    return pl.Series(edges).cast(dtype).to_list()


@pytest.fixture(params=[2**28, 2**19], ids=["in one array", "with groups that have no room"])
def room(request, monkeypatch):
    monkeypatch.setattr(dense, "_MOST_BYTES", request.param)
    monkeypatch.setattr(dense, "_ROUNDS", (64, 256, 1_024))


SHAPES = pytest.mark.parametrize(
    ("dtype", "levels"), [(pl.Float64, 4), (pl.Float32, 4), (pl.Float64, 4_000)]
)


@SHAPES
def test_a_score_table_is_that_of_a_loop(room, dtype, levels):
    rows, edges, expected = (
        cohort(1, dtype, levels),
        rounded(EDGES[1:-1], dtype),
        defaultdict(Counter),
    )
    for key, row in complete(rows):
        kind = "positives" if row["y"] else "negatives"
        cell = expected[*key, EDGES[bisect_right(edges, row["s"])]]
        cell.update({kind: 1, f"w_{kind}": row["w"], f"score_{kind}": row["w"] * row["s"]})
        cell["w_max"] = max(cell["w_max"], row["w"])
    table = polars_fair.score_counts(
        in_batches(rows), **NAMES, by="site", weight="w", max_groups=9_000
    ).collect()
    found = {
        (r["site"], r["attribute"], r["group"], r["bin_low"]): r
        for r in table.filter(pl.col("n") > 0).to_dicts()
    }
    assert found.keys() == expected.keys()
    assert all(
        math.isclose(found[k][n], v) for k, cell in expected.items() for n, v in cell.items()
    )
    assert table.filter(attribute="g")["excluded"].sum() == len(rows) - len(
        rows.drop_nulls(["y", "s"])
    )


@SHAPES
def test_a_sweep_is_that_of_a_loop(room, dtype, levels):
    rows, expected = cohort(2, dtype, levels), Counter()
    for key, row in complete(rows):
        for cut, edge in zip(CUTS, rounded(CUTS, dtype), strict=True):
            expected[*key, cut, ["tn", "fp", "fn", "tp"][2 * row["y"] + (row["s"] >= edge)]] += row[
                "w"
            ]
    table = polars_fair.counts(
        in_batches(rows), **NAMES, threshold=CUTS, by="site", weight="w", max_groups=9_000
    )
    keys, cells = ["site", "attribute", "group", "threshold"], ("tp", "fp", "fn", "tn")
    found = {
        (*(row[key] for key in keys), cell): row[f"w_{cell}"]
        for row in table.collect().to_dicts()
        for cell in cells
        if row[cell]
    }
    assert found == expected


@SHAPES
def test_the_exact_auroc_is_that_of_a_loop(room, dtype, levels):
    rows, scores = cohort(3, dtype, levels), defaultdict(lambda: ([], []))
    for key, row in complete(rows):
        scores[key][row["y"]].append(row["s"])
    expected = {
        key: np.mean([(case > other) + (case == other) / 2 for case in cases for other in others])
        for key, (others, cases) in scores.items()
        if others and cases
    }
    table = polars_fair.score_metrics(
        in_batches(rows), **NAMES, by="site", max_groups=9_000
    ).collect()
    found = {
        tuple(r[:3]): r[3]
        for r in table.select("site", "attribute", "group", "auroc").drop_nulls("auroc").rows()
    }
    assert found == pytest.approx(expected)


@given(
    st.lists(st.floats(allow_nan=False), min_size=1, max_size=40),
    st.lists(st.none() | st.floats(allow_nan=False), max_size=40),
)
def test_a_scores_level_is_that_of_a_binary_search(edges, scores):
    edges = sorted(edges)
    scores = [*scores, *edges, *(math.nextafter(edge, -math.inf) for edge in edges), 0.0, -0.0]
    found = pl.select(levels_reached(pl.lit(pl.Series(scores, dtype=pl.Float64)), edges))
    assert found[:, 0].to_list() == [None if s is None else bisect_right(edges, s) for s in scores]


def test_one_plan_can_run_again_at_once_and_after_a_failure():
    rows, broken = cohort(4, pl.Float64, 4), [True]

    def source(columns, *_):
        for index, batch in enumerate(rows.select(columns or rows.columns).iter_slices(500)):
            if index == 4 and broken:
                raise OSError("The disk is gone.")
            yield batch

    plan = polars_fair.score_counts(register_io_source(source, schema=rows.schema), **NAMES)
    with pytest.raises((OSError, pl.exceptions.PolarsError), match="disk is gone"):
        plan.collect()
    broken.clear()
    with ThreadPoolExecutor(3) as pool:
        results = [
            *pool.map(lambda engine: plan.collect(engine=engine), ["streaming", "in-memory"] * 2)
        ]
    results += pl.collect_all([plan, plan])
    results += pl.concat([plan, plan]).collect().iter_slices(len(results[0]))
    for result in results:
        assert_frame_equal(result, polars_fair.score_counts(rows, **NAMES))


def test_a_plan_with_a_kernel_can_be_joined_and_sunk(tmp_path):
    rows, owners = cohort(5, pl.Float64, 4), pl.LazyFrame({"attribute": ["h"], "owner": ["team"]})
    plan = polars_fair.score_counts(rows.lazy(), **NAMES).join(owners, on="attribute")
    plan.sink_parquet(tmp_path / "table.parquet")
    assert pl.read_parquet(tmp_path / "table.parquet")["n"].sum() == len(
        rows.drop_nulls(["y", "s"])
    )
