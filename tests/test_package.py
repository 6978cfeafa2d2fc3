"""The public names, and what importing them costs."""

import inspect
import subprocess
import sys

import polars as pl
import pytest

import polars_fair

METHODS = [name for name in polars_fair.__all__ if hasattr(pl.DataFrame().fair, name)]


def test_importing_loads_no_dependency_but_polars():
    code = "import sys, polars_fair; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    heavy = {"numpy", "pyarrow", "pandas", "altair", "jinja2", "pyspark", "fastexcel", "vl_convert"}
    assert heavy.isdisjoint(loaded.stdout.split())


def test_every_method_is_also_a_function():
    methods = {name for name in dir(pl.LazyFrame().fair) if not name.startswith("_")}
    assert methods - {"plot"} == set(METHODS)


@pytest.mark.parametrize("name", METHODS)
def test_help_describes_every_option_and_all_are_keyword_only(name):
    method = getattr(pl.DataFrame().fair, name)
    for option in inspect.signature(method).parameters.values():
        assert option.kind in (option.KEYWORD_ONLY, option.VAR_KEYWORD) or option.name == "events"
        assert option.kind == option.VAR_KEYWORD or f"    {option.name}: " in method.__doc__


@pytest.mark.parametrize(
    "name", ["independence", "equalized_odds", "overall_accuracy_equality", "sufficiency"]
)
def test_a_metrics_own_function_is_the_audit_for_that_metric(glaucoma, name):
    options = {"y_true": "surgery", "y_score": "risk_b", "threshold": 0.2, "sensitive": "race"}
    single = getattr(polars_fair, name)(glaucoma, versus="rest", **options)
    assert single.width == 15
    assert single.equals(glaucoma.fair.audit(versus="rest", **options).select(single.columns))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork")
def test_a_child_forked_after_the_import_can_audit():
    code = """
import os, signal, polars as pl, polars_fair
if not os.fork():
    signal.alarm(30)
    rows = pl.DataFrame({"y": [1, 0], "p": [1, 1], "g": ["a", "b"]})
    print(rows.fair.audit(y_true="y", y_pred="p", sensitive="g").height, flush=True)
    os._exit(0)
os.wait()
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stdout == b"1\n"
