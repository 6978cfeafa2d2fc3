"""Stored counts come back with their labels exact, and add up."""

import csv
import datetime
import io

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import polars_fair
from polars_fair import InputError
from polars_fair.api.inputs import read_counts
from polars_fair.storage.export import as_csv, as_json, escape_cell, unescape_cell, write_table

LABELS = [
    *(None, "null", "None", "", "NA", "007", "7", "1.0", "true", " padded ", "-1", "Zoë"),
    *("=1+1", "'=1+1", "''=1", "+x", "-x", "@SUM(A1)", " =x", "\t=x", "'s-Gravenhage"),
    *('a,"b"', "two\nlines", "cr\r\nlf", "\x1b[2J", "\\x1b", "'\\x1b", "\x9b2J", "\u202egnp"),
]


def counted(labels, **options):
    rows = pl.DataFrame({"g": labels}, schema={"g": pl.String}).with_columns(y=1, p=0, w=0.1 + 0.2)
    return polars_fair.counts(rows, y_true="y", y_pred="p", sensitive="g", **options)


@pytest.mark.parametrize("suffix", ["csv", "json", "parquet"])
def test_labels_and_weights_come_back_exact(tmp_path, suffix):
    counts = counted(LABELS, weight="w", by=pl.col("g").alias("=site"))
    write_table(counts, tmp_path / f"c.{suffix}")
    assert_frame_equal(read_counts(tmp_path / f"c.{suffix}"), counts, check_exact=True)


@pytest.mark.parametrize("writer", ["write_csv", "write_json", "write_parquet", "write_ipc"])
def test_tables_that_polars_wrote_come_back_exact(tmp_path, writer):
    counts = counted(LABELS)
    getattr(counts, writer)(tmp_path / "counts")
    assert_frame_equal(read_counts(tmp_path / "counts"), counts)


@given(st.text("'=+-@ \t\\x1bu0\x1b\n\u202e", max_size=8))
def test_defusing_can_be_undone(text):
    assert unescape_cell(escape_cell(text)) == text


def test_no_written_label_is_a_formula_or_an_escape():
    counts = counted(LABELS)
    cells = [row["group"] for row in csv.DictReader(io.StringIO(as_csv(counts)))]
    assert [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))] == ["-1"]
    for text in (as_csv(counts), as_json(counts)):
        assert not set(text) & set("\x1b\x9b\u202e\r\t")


def test_files_add_up_to_the_whole(tmp_path, glaucoma):
    options = {"y_true": "surgery", "y_score": "risk_b", "threshold": 0.2, "sensitive": "race"}
    for part, suffix in zip(glaucoma.iter_slices(15_000), ["csv", "json", "parquet"], strict=True):
        write_table(polars_fair.counts(part, **options), tmp_path / f"part.{suffix}")
    whole = polars_fair.counts(glaucoma, **options)
    for paths in (tmp_path, tmp_path / "part.*", list(tmp_path.iterdir())):
        assert_frame_equal(read_counts(paths), whole)


def test_a_dict_adds_a_source_stratum(tmp_path):
    counted(["a"]).write_csv(tmp_path / "1.csv")
    counted(["a", "a"]).write_csv(tmp_path / "2.csv")
    merged = read_counts({"York": tmp_path / "1.csv", "Leeds": tmp_path / "2.csv"})
    assert merged.select("source", "group", "n").rows() == [("Leeds", "a", 2), ("York", "a", 1)]


@pytest.mark.parametrize("value", [2024, "007", True, datetime.date(2024, 1, 31)])
def test_strata_keep_their_type_through_csv(tmp_path, value):
    counts = counted(["a"], by=pl.lit(pl.Series("s", [value])))
    write_table(counts, tmp_path / "c.csv")
    assert_frame_equal(read_counts(tmp_path / "c.csv"), counts)


@pytest.mark.parametrize(("first", "second"), [(2024, "2024"), (2024.0, 2024), (None, None)])
def test_one_stratum_stored_as_two_types_is_one_stratum(tmp_path, first, second):
    counted(["a"], by=pl.lit(first).alias("year")).write_parquet(tmp_path / "1.parquet")
    counted(["a", "a"], by=pl.lit(second).alias("year")).write_parquet(tmp_path / "2.parquet")
    assert read_counts(tmp_path)["n"].to_list() == [3]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("y,p,g\n1,0,SECRET\n", "not a counts table"),
        ("attribute,group,n,tp,fp,fn,tn,excluded\ng,a,2,1,0,0,0,0\n", "is not tp"),
        ("attribute,group,n,tp,fp,fn,tn,excluded\ng,a,1,1,0", "5 fields, not 8"),
        ("attribute,group,n,tp,fp,fn,tn,excluded\ng,a,SECRET,1,0,0,0,0\n", "column 'n'"),
        ('attribute,group,n,tp,fp,fn,tn,excluded\ng,"SECRET,1,1,0,0,0,0\n', "never closed"),
        ('[{"attribute": "SECRET", ', "truncated"),
        ("[1, 2]", "JSON array of rows"),
        ("PAR1 SECRET", "corrupt"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, content, message):
    (tmp_path / "site").write_text(content)
    with pytest.raises(InputError, match=message) as caught:
        read_counts(tmp_path / "site")
    assert "site'" in str(caught.value)
    assert "SECRET" not in str(caught.value)


def test_the_same_file_twice_is_refused(tmp_path):
    counted(["a"]).write_csv(tmp_path / "c.csv")
    with pytest.raises(InputError, match="more than once"):
        read_counts([tmp_path / "c.csv", tmp_path / "*.csv"])
