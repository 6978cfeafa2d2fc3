"""A patient's bucket is part of the stored formats, so it never changes."""

import random

import polars as pl
import pytest
from scipy.stats import chisquare

from tests import oracle

FROZEN = {
    0: 16,
    1: 71,
    123: 63,
    -1: 5,
    2147483647: 16,
    9223372036854775807: 71,
    "007": 45,
    " 123.0 ": 63,
    "1.5": 12,
    "MRN-0001": 146,
    "Zoë 漢字": 188,
    "123e4567-e89b-12d3-a456-426614174000": 143,
}


def buckets(ids):
    rows = pl.DataFrame({"id": ids}).with_row_index("row").with_columns(y=1, g=1)
    counts = rows.fair.counts(y_true="y", y_pred="y", sensitive="g", by="row", cluster="id")
    return counts["cluster_bucket"].to_list()


@pytest.mark.parametrize(("patient", "bucket"), FROZEN.items())
def test_no_id_has_moved(patient, bucket):
    assert buckets([patient]) == buckets([str(patient)]) == [bucket]
    assert oracle.bucket(patient) == bucket


def test_any_text_is_in_the_bucket_that_the_format_describes():
    draw = random.Random(0)
    alphabets = ["0123456789", "01+-. ", "019e_.\t\n", "abcXYZ-0189 é漢🙂\0"]
    ids = [
        "".join(draw.choices(letters, k=draw.randint(1, longest)))
        for letters in alphabets
        for longest in (4, 45)
        for _ in range(200)
    ]
    ids = [text for text in ids if text.strip()]
    found = zip(ids, buckets(ids), strict=True)
    assert [text for text, bucket in found if bucket != oracle.bucket(text)] == []


@pytest.mark.parametrize(
    "dtype", [pl.Int8, pl.UInt64, pl.Int128, pl.Float32, pl.Float64, pl.Decimal(9, 2), pl.String]
)
def test_a_whole_number_has_one_bucket_in_every_type(dtype):
    ids = [0, 7, 123] if dtype == pl.UInt64 else [-5, 0, 7, 123]
    assert buckets(pl.Series(ids).cast(dtype)) == [*map(oracle.bucket, ids)]


NUMBER = pl.int_range(20_000)
PATTERNS = {
    "consecutive": NUMBER,
    "steps of 256": NUMBER * 256,
    "steps of 1,000": NUMBER * 1_000,
    "steps of 2**32": NUMBER * 2**32,
    "digits in front": NUMBER + 4_400_000_000,
    "short prefix": pl.format("P{}", NUMBER),
    "long prefix": pl.format("ST-MARYS-MRN-{}", NUMBER.cast(pl.String).str.zfill(9)),
    "suffix": pl.format("{}@leeds", NUMBER * 1_000),
}


@pytest.mark.parametrize("ids", PATTERNS.values(), ids=PATTERNS)
def test_ids_with_a_pattern_spread_as_chance_would(ids):
    """Too even a spread is a fault too, because it would make the intervals too narrow."""
    rows = pl.select(id=ids, y=1, g=1)
    sizes = rows.fair.counts(y_true="y", y_pred="y", sensitive="g", cluster="id")["n"]
    assert len(sizes) == 256
    assert 0.001 < chisquare(sizes.to_numpy()).pvalue < 0.999
