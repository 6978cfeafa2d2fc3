"""Frames for the tests, and the ways of running a method on one."""

import re

import polars as pl
import pytest
from hypothesis import strategies as st

import polars_fair

# Eager frames, and lazy ones on each engine, are counted by different plans.
WAYS = ("eager", "streaming", "in-memory")


def run(way, frame, method="audit", **options):
    """Call a method. Unless told otherwise, y is the outcome, p the prediction, g the attribute."""
    options = {"y_true": "y", "sensitive": "g"} | options
    if "y_score" not in options:
        options.setdefault("y_pred", "p")
    if way == "eager":
        return getattr(frame.fair, method)(**options)
    return getattr(frame.lazy().fair, method)(**options).collect(engine=way)


def refused(way, *pieces):
    """Expect a data fault whose sentence has these pieces, in order."""
    kind = polars_fair.InputError if way == "eager" else pl.exceptions.PolarsError
    return pytest.raises(kind, match=".*".join(map(re.escape, pieces)))


def physical_plan(plan):
    return plan.show_graph(engine="streaming", plan_stage="physical", raw_output=True)


def scans(plan):
    return physical_plan(plan).count("multi-scan")


VALUES = {
    "g": (["a", "b", "c", "Unknown", None], pl.String),
    "h": (["x", "y", None], pl.Enum(["y", "unused", "x"])),
    "k": ([1, 2, 7, None], pl.Int64),
    "b": ([True, False, None], pl.Boolean),
    "f": ([0.0, -0.0, 1.5, float("nan"), None], pl.Float64),
    "site": (["north", "south", None], pl.String),
    "year": ([2020, 2021], pl.Int16),
    "y": ([0, 1, 0, 1, 0, 1, None], pl.Int8),
    "p": ([0, 1, 0, 1, 0, 1, None], pl.Int64),
    "q": ([False, True], pl.Boolean),
    "s": ([0.0, 0.1, 0.3, 0.5, 0.7, 0.95, 1.0, None], pl.Float64),
    "times": ([1, 2, 5], pl.Int64),
    "w": ([0.0, 0.1, 1.0, 2.5], pl.Float64),
    "patient": (list(range(8)), pl.Int64),
}


@st.composite
def cohorts(draw):
    """A small frame with a column of every kind, nulls included."""
    random, height = draw(st.randoms(use_true_random=True)), draw(st.integers(0, 80))
    columns = {}
    for name, (values, dtype) in VALUES.items():
        present = values if random.random() < 0.8 else random.sample(values, 2)
        columns[name] = pl.Series(random.choices(present, k=height), dtype=dtype)
    return pl.DataFrame(columns)


attributes = st.lists(
    st.lists(st.sampled_from("ghkbf"), min_size=1, max_size=3, unique=True).map(tuple),
    min_size=1,
    max_size=4,
    unique=True,
)
known_attributes = st.lists(
    st.sampled_from([("h",), ("b",), ("h", "b")]), min_size=1, max_size=3, unique=True
)
strata = st.lists(st.sampled_from(["site", "year", "b", "k"]), max_size=2, unique=True)
ways = st.sampled_from(WAYS)
