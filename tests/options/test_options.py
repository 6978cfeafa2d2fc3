"""Each option is declared once. Every signature and flag must agree with its declaration."""

import inspect
from dataclasses import dataclass

import polars as pl
import pytest

import polars_fair
from polars_fair import InputError, spark
from polars_fair.api.counts import AuditOptions
from polars_fair.cli.commands import COMMANDS
from polars_fair.cli.main import main  # noqa: F401
from polars_fair.options import (
    OPTIONS,
    Bounding,
    Checking,
    Choosing,
    Comparing,
    Counting,
    CountOptions,
    ReadOptions,
    Reporting,
    Searching,
    Watching,
)
from polars_fair.options.command_line import COLUMN
from polars_fair.options.declaring import option
from polars_fair.options.linking import Linking
from polars_fair.request.calibration import resolve_calibration


def names(*sections, on=None):
    options = (own for section in sections for own in section.options())
    return {own.name for own in options if on is None or on in own.on}


ON_SCORES = names(Counting, on="scores") | {"bins", "confidence"}
ON_TABLES = names(Counting, on="a score table")
ADDING_UP = {"by", "exact_labels"}
TAKES = {
    polars_fair.counts: names(Counting),
    polars_fair.audit: names(Counting, Comparing),
    polars_fair.compare: names(Comparing) | ADDING_UP,
    polars_fair.check: names(Comparing, Checking, Bounding) - {"allow"} | ADDING_UP,
    polars_fair.enforce: names(Comparing, Checking, Bounding) | ADDING_UP,
    polars_fair.calibration: ON_SCORES | {"quantiles"},
    polars_fair.score_metrics: ON_SCORES | {"metrics", "overall"},
    polars_fair.score_counts: ON_TABLES,
    polars_fair.compare_scores: ON_TABLES
    | names(Comparing) - {"metrics", "parts", "ratios", "standardize"},
    spark.score_counts: ON_TABLES,
    polars_fair.compare_calibration: ON_SCORES | {"versus", "groups", "adjust", "quantiles"},
    polars_fair.write_report: names(Counting, Comparing, Bounding, Reporting)
    | {"tolerance", "max_excluded", "path"}
    | names(Watching) - {"levels"},
    polars_fair.compare_models: names(Counting)
    | {"baseline", "versus", "groups", "metrics", "confidence"},
    polars_fair.choose_thresholds: names(Choosing)
    | {"tolerance", "metrics", "confidence"}
    | ADDING_UP,
    polars_fair.trend: names(Watching) | {"confidence", "versus", "groups", "metrics"} | ADDING_UP,
    polars_fair.performance: names(Counting) | {"confidence", "measures"},
    polars_fair.find_subgroups: names(Counting, Searching) - {"intersect"} | {"confidence"},
    polars_fair.heterogeneity: {"across", "confidence", "versus", "groups", "metrics"} | ADDING_UP,
    polars_fair.link_outcomes: names(Linking) | {"y_score", "date_format"},
    polars_fair.link_flow: names(Linking) | {"y_score", "date_format", "sensitive"},
    polars_fair.scan: names(ReadOptions) | {"text"},
    spark.counts: names(Counting, on="spark"),
    spark.audit: names(Comparing),
}
OWN_DEFAULTS = {
    own: {"confidence": 0.95}
    for own in (
        polars_fair.check,
        polars_fair.enforce,
        polars_fair.choose_thresholds,
        polars_fair.trend,
        polars_fair.performance,
        polars_fair.find_subgroups,
        polars_fair.heterogeneity,
    )
}
OWN_DEFAULTS[polars_fair.write_report] = {"baseline": None, "confidence": 0.95, "min_count": 11}


@pytest.mark.parametrize("function", TAKES, ids=lambda f: f"{f.__module__}.{f.__name__}")
def test_a_signature_has_the_declared_options_and_their_defaults(function):
    parameters = inspect.signature(function).parameters.values()
    defaults = {p.name: p.default for p in parameters if p.kind == p.KEYWORD_ONLY}
    assert set(defaults) == TAKES[function]
    optional = {n: d for n, d in defaults.items() if n in OPTIONS and d is not inspect._empty}
    own = OWN_DEFAULTS.get(function, {})
    assert optional == {name: OPTIONS[name].default for name in optional} | own


def test_a_type_checker_sees_the_declared_options():
    assert set(CountOptions.__annotations__) == names(Counting)
    assert set(AuditOptions.__annotations__) == names(Counting, Comparing) - {"metrics"}


@pytest.mark.parametrize(
    ("command", "function"),
    [
        ("counts", polars_fair.counts),
        ("audit", polars_fair.audit),
        ("check", polars_fair.enforce),
        ("trend", polars_fair.trend),
        ("performance", polars_fair.performance),
        ("subgroups", polars_fair.find_subgroups),
        ("heterogeneity", polars_fair.heterogeneity),
        ("link", polars_fair.link_flow),
        ("compare-models", polars_fair.compare_models),
        ("choose-thresholds", polars_fair.choose_thresholds),
    ],
)
def test_every_argument_is_a_flag(command, function):
    flags = {own.name for own in COMMANDS[command].options if own.syntax}
    assert TAKES[function] <= flags


def test_a_new_option_is_refused_by_a_back_end_until_it_is_declared_to_work_there():
    @dataclass(frozen=True, eq=False)
    class Wider(Counting):
        exposure: str | None = option(None, "Days at risk.", COLUMN, role="number")

    Wider(y_true="y").require("spark")
    with pytest.raises(InputError) as caught:
        Wider(y_true="y", exposure="days").require("spark")
    assert caught.value.argument == "exposure"


def test_scores_refuse_the_weights_that_they_would_ignore():
    options = Counting(y_true="y", y_score="s", sensitive="g", weight="w")
    with pytest.raises(InputError) as caught:
        resolve_calibration(pl.DataFrame({"y": [1], "s": [0.5], "g": "a", "w": 2}), options, 10)
    assert caught.value.argument == "weight"
