"""The order of groups."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.frames import run


def in_order(values):
    data = pl.DataFrame({"g": values}).with_columns(y=1, p=1)
    return run("eager", data, "counts", exact_labels=True)["group"].to_list()


@pytest.mark.parametrize(
    "labels",
    [
        ["0-9", "5+", "10-19", "10-100", "100+"],
        ["level 2", "level 10", "level b"],
        ["1mg", "1.25mg", "1.5mg", "10mg"],
        ["(-10, -5]", "(-5, 0]", "(0, 5]", "(5, 10]"],
        ["007", "07", "7", "8"],
        ["2020-01-09", "2020-01-10", "2020-02-01"],
        ["", "A", "B", "a", "é", None],
    ],
)
def test_numbers_inside_labels_are_compared_by_value(labels):
    assert in_order(labels[::-1]) == labels


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, unique=True))
def test_float_labels_are_exact_and_sort_by_value(values):
    assert [float(label) for label in in_order(values)] == sorted(values)


@given(st.lists(st.text("0159.-e \x1e\x1fa", max_size=6), min_size=1, unique=True))
def test_the_order_depends_on_the_labels_alone(labels):
    ordered = in_order(labels)
    assert sorted(ordered) == sorted(labels)
    assert in_order(ordered[::-2]) == ordered[::-2][::-1]
