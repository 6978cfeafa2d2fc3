"""SAS, Stata and SPSS files, against what pyreadstat wrote and reads."""

import json
import sys
from pathlib import Path

import pandas as pd
import polars as pl
import pyreadstat
import pytest

from polars_fair import InputError, scan
from tests.extracts.forms import save
from tests.extracts.sources import statistical

# Synthetic: `CODES` without labels, converted from Stata by the ReadStat command.
SAS = Path(__file__).parent.parent / "fixtures" / "codes.sas7bdat"
CODES = pl.DataFrame(
    {
        "race": [1, 1, 2, 2, 3, None],
        "died": [1, 0, 1, 0, 1, 0],
        "risk": [0.9, 0.1, 0.2, 0.6, 0.7, 0.3],
        "ward": ["007", "7", "Métis", "", "7", "7"],
    }
)
LABELS = {"race": {1: "White", 2: "Black"}, "died": {0: "Alive", 1: "Dead"}}
OPTIONS = {"y_true": "died", "y_score": "risk", "threshold": 0.5, "sensitive": "race"}
FLAGS = ["--y-true", "died", "--y-score", "risk", "--threshold", "0.5", "--format", "json"]
CELLS = {"White": (1, 0, 0, 1), "Black": (0, 1, 1, 0), "3": (1, 0, 0, 0), None: (0, 0, 0, 1)}


def cells(rows):
    return {row["group"]: (row["tp"], row["fp"], row["fn"], row["tn"]) for row in rows}


@pytest.fixture(params=["dta", "sav"])
def labelled(request, tmp_path):
    path = tmp_path / f"x.{request.param}"
    return lambda labels=LABELS: statistical(CODES, path, variable_value_labels=labels)


@pytest.fixture(params=["dta", "sav", "xpt", "sas7bdat"])
def plain(request, tmp_path):
    sas = request.param == "sas7bdat"
    return SAS if sas else statistical(CODES, tmp_path / f"x.{request.param}")


def test_values_are_those_that_pyreadstat_reads(plain, tmp_path):
    reader = getattr(pyreadstat, "read_" + plain.suffix[1:].replace("xpt", "xport"))
    expected = pl.from_pandas(reader(str(plain))[0]).with_columns(pl.col("ward").replace("", None))
    for path in (plain, save(tmp_path, "misnamed", plain.read_bytes())):
        assert scan(path, text="ward").collect().rows() == expected.rows()


def test_a_file_that_is_cut_short_is_refused(plain, tmp_path):
    content = plain.read_bytes()
    cut = {".dta": content.find(b"<data>") + 60, ".sas7bdat": len(content) - 2_000, ".xpt": -80}
    path = save(tmp_path, f"cut{plain.suffix}", content[: cut.get(plain.suffix, -50)])
    with pytest.raises(InputError, match=r"cut\..* truncated or corrupt"):
        scan(path).collect()


def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "polars_readstat", None)
    with pytest.raises(ImportError, match=r"polars-fair\[stats\]"):
        scan(SAS)


def test_an_attribute_shows_its_labels_and_a_labelled_outcome_still_counts(labelled, call):
    rows = scan(path := labelled())
    assert cells(json.loads(call("counts", path, *FLAGS, "--sensitive", "race")[1])) == CELLS
    for labels in (None, {"Dead": True, "Alive": False}, {1: True, 0: False}):
        assert cells(rows.fair.counts(**OPTIONS, labels=labels).collect().to_dicts()) == CELLS


def test_labels_that_contradict_their_codes_are_not_guessed_at(labelled):
    rows = scan(labelled({"died": {0: "Yes", 1: "No"}})).collect()
    with pytest.raises(InputError, match="labels="):
        rows.fair.counts(**OPTIONS)


def test_a_score_with_a_label_stays_a_number(labelled, call):
    path = labelled(LABELS | {"risk": {0: "No risk", 1: "Certain"}})
    assert scan(path).collect()["risk"].equals(CODES["risk"])
    assert cells(json.loads(call("counts", path, *FLAGS, "--sensitive", "race")[1])) == CELLS


def test_user_defined_missing_values_are_missing(tmp_path):
    ranges = {"race": [3], "risk": [{"lo": 0.6, "hi": 0.8}], "ward": ["007"]}
    labels = {"race": {1: "White", 2: "Black", 3: "Refused"}}
    path = statistical(
        CODES, tmp_path / "x.sav", missing_ranges=ranges, variable_value_labels=labels
    )
    assert scan(path).collect().null_count().row(0) == (2, 0, 2, 2)


def test_special_missing_values_are_missing(tmp_path):
    path, frame = str(tmp_path / "x.dta"), pd.DataFrame({"risk": [0.5, "a", "z"], "y": 1})
    pyreadstat.write_dta(frame, path, missing_user_values={"risk": ["a", "z"]})
    assert scan(path).collect()["risk"].to_list() == [0.5, None, None]
    # In a transport file, the first byte of a missing number is its letter.
    content = statistical(pl.DataFrame({"risk": [None, 0.5]}), tmp_path / "x.xpt").read_bytes()
    missing = b"." + bytes(7)
    assert content.count(missing) == 1
    special = save(tmp_path, "x.xpt", content.replace(missing, b"A" + bytes(7)))
    assert scan(special).collect()["risk"].to_list() == [None, 0.5]
