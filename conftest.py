"""Fixtures for the tests and for the examples in docstrings."""

import os
from pathlib import Path

import polars as pl
import pytest
from hypothesis import HealthCheck, settings

import polars_fair

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("POLARS_FAIR_EXAMPLES", "40")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _names_in_examples(doctest_namespace):
    doctest_namespace.update(pl=pl, polars_fair=polars_fair)


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data with expected results."""
    folder = os.environ.get("POLARS_FAIR_TEST_DATA")
    if not folder:
        pytest.skip("POLARS_FAIR_TEST_DATA does not name the folder of public test data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def glaucoma():
    """The synthetic cohort."""
    return polars_fair.datasets.glaucoma()


@pytest.fixture(params=["eager", "streaming", "in-memory"])
def way(request):
    """Each way of running a method: see tests/frames.py."""
    return request.param
