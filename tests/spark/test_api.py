"""The two public functions, apart from any session."""

import inspect
import subprocess
import sys

import pytest

import polars_fair
import polars_fair.spark
from polars_fair.options import CountOptions


def defaults(function):
    return {name: p.default for name, p in inspect.signature(function).parameters.items()}


def test_the_arguments_are_those_of_polars():
    counts, audit = defaults(polars_fair.spark.counts), defaults(polars_fair.spark.audit)
    assert counts == defaults(polars_fair.counts)
    assert {"frame", *CountOptions.__annotations__} == set(counts)
    del audit["options"]
    assert counts | audit == defaults(polars_fair.audit)


@pytest.mark.parametrize("function", [polars_fair.spark.counts, polars_fair.spark.audit])
def test_help_describes_every_argument(function):
    assert [n for n in defaults(function) if f"    {n}: " not in function.__doc__] == ["frame"]


def test_a_misspelt_option_is_not_ignored():
    with pytest.raises(TypeError, match="weights"):
        polars_fair.spark.audit(None, y_true="y", y_pred="p", sensitive="g", weights="w")


def test_without_pyspark_the_error_gives_the_install_line():
    code = (
        "import sys; sys.modules['pyspark'] = None; import polars_fair.spark; "
        "polars_fair.spark.counts(None, y_true='y', y_pred='p', sensitive='g')"
    )
    errors = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert errors.splitlines()[-1].endswith("pip install 'polars-fair[spark]'")
