"""The label of merged groups gives its members back."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polars_fair.formats.pools import pooled_label, with_members

labels = st.text(st.sampled_from('ab ,"\n'), max_size=5) | st.sampled_from(["(missing)", None])


def members_of(label):
    frame = pl.LazyFrame({"group": [label]}, {"group": pl.String})
    return with_members(frame).collect()["members"].to_list()[0]


@given(st.lists(labels, min_size=2, max_size=4, unique=True))
def test_any_members_survive_their_label(members):
    assert members_of(pooled_label(members)) == sorted(members, key=lambda label: label is None)


@pytest.mark.parametrize("label", [None, "a, b", "pooled: a", "pooled: a,b", "non-pooled: a, b"])
def test_no_other_label_is_a_pool(label):
    assert members_of(label) is None
