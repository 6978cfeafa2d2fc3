"""Plots and styled tables show a clustered table's groups, and never its buckets."""

import polars as pl
import pytest

import polars_fair
from polars_fair import plots
from tests.plots.test_plots import drawn
from tests.visits import FLAGGED, SCORED, VISITS

SURE = {"confidence": 0.95}
MODELS = {"y_score": ["s", "old"], "baseline": "old"}


def sweep(rows, **options):
    return rows.fair.counts(**SCORED | options, threshold=[0.3, 0.5])


def scores(rows, **options):
    return rows.fair.score_counts(**SCORED | options)


TABLES = {
    "auroc": lambda rows, **more: scores(rows, **more).fair.score_metrics(**SURE),
    "calibration": lambda rows, **more: scores(rows, **more).fair.calibration(**SURE),
    "changes": lambda rows, **more: rows.fair.compare_models(**FLAGGED | MODELS | more, **SURE),
    "gaps": lambda rows, **more: scores(rows, **more).fair.compare_scores(**SURE),
    "matrix": lambda rows, **more: rows.fair.audit(**FLAGGED | more, metrics="equalized_odds"),
    "net_benefit": lambda rows, **more: sweep(rows, **more).fair.net_benefit(),
    "performance": lambda rows, **more: rows.fair.performance(**FLAGGED | more),
    "sites": lambda rows, **more: rows.fair.counts(**FLAGGED | more, by="month"),
    "subgroups": lambda rows, **more: rows.with_columns(
        s=pl.col("s") * pl.when(g="a").then(0.1).otherwise(1)
    ).fair.find_subgroups(**FLAGGED | more, rates="fnr"),
    "rates": lambda rows, **more: rows.fair.counts(**FLAGGED | more).fair.rates(**SURE),
    "roc": scores,
    "thresholds": lambda rows, **more: sweep(rows, **more).fair.rates(**SURE),
    "tradeoff": sweep,
    "trend": lambda rows, **more: rows.fair.counts(**FLAGGED | more, by="month").fair.trend(
        over="month"
    ),
}


def plotted(name, table):
    options = {"across": "month"} if name == "sites" else {}
    return drawn(getattr(plots, name)(table, **options))


@pytest.mark.parametrize("name", plots.__all__)
def test_a_plot_has_as_many_marks_as_without_clusters(name):
    def marks(table):
        scene = plotted(name, table)
        return {kind: len(scene.get(kind, [])) for kind in ("symbol", "line", "rect")}

    clustered = marks(TABLES[name](VISITS))
    assert clustered == marks(TABLES[name](VISITS, cluster=None))
    assert any(clustered.values())


@pytest.mark.parametrize("name", [name for name in TABLES if name != "roc"])
def test_a_styled_table_has_as_many_rows_as_without_clusters(name):
    clustered, plain = (
        polars_fair.style(TABLES[name](VISITS, cluster=cluster)).as_raw_html()
        for cluster in ("id", None)
    )
    assert clustered.count("<tr") == plain.count("<tr")


@pytest.mark.parametrize("name", TABLES)
def test_no_rows_and_a_group_that_is_all_excluded_give_the_usual_columns(name):
    unscored = VISITS.with_columns(s=pl.when(pl.col("g") != "c").then("s"))
    empty, excluded = TABLES[name](VISITS.clear()), TABLES[name](unscored, incomplete="drop")
    assert (empty.height, empty.schema) == (0, excluded.schema)
    assert plotted(name, excluded)
