"""A configuration file gives what its flags give."""

import shlex
from pathlib import Path

import polars as pl
import pytest

from polars_fair.cli.commands import COMMANDS

BASE = 'y_true = "surgery"\ny-score = "risk_b"\nthreshold = 0.2\nsensitive = "race"\n'
FLAGS = "--y-true surgery --y-score risk_b --threshold 0.2 --sensitive race"


@pytest.fixture
def audit(call, glaucoma):
    glaucoma.head(2_000).with_columns(w=pl.col("age") > 70, b=pl.col("age") < 75).write_csv(
        "rows.csv"
    )

    def called(text, *words, command="audit"):
        Path("audit.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return call(command, *words, "--config", "audit.toml", "--format", "csv")

    return called


@pytest.mark.parametrize(
    ("keys", "flags"),
    [
        ('sensitive = ["race", ["race", "sex"]]', "--sensitive race race+sex"),
        (
            'y_score = {a = "risk_a", b = "risk_b"}\nthreshold = {a = [0.1, 0.2], b = 0.3}',
            "--y-score a=risk_a b=risk_b --threshold a=0.1 a=0.2 b=0.3",
        ),
        (
            'versus = "race=White"\ngroups = {race = ["Black", ""]}',
            "--versus race=White --groups race=Black race=",
        ),
        (
            'labels = {true = false, false = true}\nmissing = ["Asian"]',
            "--labels true=false false=true --missing Asian",
        ),
        (
            "parts = true\nratios = false\nconfidence = 0.9\nscore_range = [0, 1]",
            "--parts --confidence 0.9",
        ),
        ('sensitive = "age"\nbands.age = [60, 75]\nby = []', "--sensitive age --bands age=60,75"),
        (
            'sensitive = "x"\none_of.x = {"Old, very" = "w", Young = "b"}',
            "--sensitive x --one-of 'x=Old, very=w' x=Young=b",
        ),
        (
            'sensitive = "x"\none_of.x = ["w", "b"]\nseveral = "Both"',
            "--sensitive x --one-of x=w,b --several Both",
        ),
    ],
)
def test_keys_are_flags(audit, call, keys, flags):
    usual = {
        "--y-score": "risk_b",
        "--threshold": 0.2,
        "--sensitive": "race",
        "--y-true": "surgery",
    }
    words = [
        *(w for flag, own in usual.items() if flag not in flags for w in (flag, own)),
        *shlex.split(flags),
    ]
    expected = call("audit", "rows.csv", *words, "--format", "csv")
    assert expected[0] == 0
    assert audit(f"{BASE}[audit]\n{keys}", "rows.csv") == expected


def test_flags_override_it_and_each_command_takes_what_it_knows(audit, call):
    text = f'{BASE}parts = true\ntolerance = 0.01\nover = "site"\n[check]\nmetrics = "independence"'
    expected = call("audit", "rows.csv", *FLAGS.replace("race", "sex").split(), "--format", "csv")
    assert audit(text, "rows.csv", "--sensitive", "sex", "--no-parts") == expected
    code, out, _ = audit(text, "rows.csv", command="check")
    assert (code, "equalized_odds" in out) == (1, False)
    assert "--tolerance is needed" in audit(BASE, "rows.csv", command="check")[2]
    assert all("config" in {o.name for o, _ in own.syntaxes} for own in COMMANDS.values())


def test_paths_are_relative_to_the_file(audit, call):
    (folder := Path("model [v2]")).mkdir()
    Path("rows.csv").rename(folder / "rows.csv")
    keys = 'files = "r*.csv"\noutput = "c.csv"\n[audit]\ncounts = "c.csv"\noutput = "a.csv"'
    (folder / "audit.toml").write_text(BASE + keys)
    for command in ("counts", "audit"):
        assert call(command, "--config", folder / "audit.toml") == (0, "", "")
    assert pl.read_csv(folder / "a.csv", glob=False).height == 10


def test_stored_counts_keep_the_files_strata_and_are_checked_against_it(audit):
    text = f'{BASE}by = "sex"\npartition_by = "site"\n'
    assert audit(text, "rows.csv", "-o", "store", command="counts")[0] == 0
    assert audit(text, "--counts", "store") == audit(text, "rows.csv")
    assert (
        "another --threshold ([0.2])" in audit(text.replace("0.2", "0.3"), "--counts", "store")[2]
    )
    assert audit(text, "--counts", "store", "--y-true", "surgery")[0] == 2


def test_a_score_table_takes_the_files_threshold(audit):
    assert audit(BASE, "rows.csv", "-o", "s.parquet", command="scores")[0] == 0
    assert audit(BASE, "--counts", "s.parquet") == audit(BASE, "rows.csv")
    assert "auroc_gap" in audit(BASE, "--counts", "s.parquet", "--metrics", "auroc_gap")[1]
    assert "auroc_gap" in audit(BASE, "rows.csv", "--metrics", "auroc_gap")[1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_is_the_same(audit, encoding):
    assert audit(f"# café\n{BASE}".replace("\n", "\r\n").encode(encoding), "rows.csv") == audit(
        BASE, "rows.csv"
    )


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("tolerence = 0.1", "Did you mean 'tolerance'"),
        ("[trnd]\nover = 'x'", "Did you mean 'trend'"),
        ("[report]\nover_ = 1", "report does not have"),
        ("config = 'other.toml'", "No command has"),
        ("y_score = 'x'", "given twice"),
        ("parts = 'yes'", "true or false"),
        ("max_groups = 1.5", "a whole number"),
        ("incomplete = 'skip'", "one of 'raise', 'drop'"),
        ("weight = ['a', 'b']", "one value"),
        ("score_range = [0]", "2 values"),
        ('output = "C:\\Users\\a.csv"', "single quotes"),
        ("x = " + "[" * 5_000, "not valid TOML"),
    ],
    ids=lambda text: text[:20],
)
def test_a_fault_names_the_file_and_its_cause(audit, text, said):
    code, _, err = audit(BASE + text, "rows.csv")
    assert (code, "'audit.toml'" in err, said in err) == (2, True, True), err


@pytest.mark.parametrize("pooled", ["by = []\n", "by = ['w']\n[audit]\nby = []\n"])
def test_an_empty_by_pools_stored_counts_as_the_bare_flag_does(audit, pooled):
    pl.read_csv("rows.csv").with_columns(day=pl.date(2024, pl.col("age") % 2 + 1, 9)).write_csv(
        "rows.csv"
    )
    text = f"{BASE}period = {{day = 'month'}}\npartition_by = 'month'\n{pooled}"
    assert audit(text, "rows.csv", "-o", "store", command="counts")[0] == 0
    assert audit(text, "--counts", "store") == audit(BASE, "rows.csv")


def test_a_key_that_was_removed_since_the_store_was_counted_is_a_warning(audit):
    words = ("rows.csv", "--partition-by", "w", "-o", "store")
    assert audit(f"{BASE}weight = 'age'", *words, command="counts")[0] == 0
    assert audit(f"{BASE}weight = 'age'", "--counts", "store")[2] == ""
    assert 'another --weight ("age")' in audit(BASE, "--counts", "store")[2]
