"""A study with several sites, from each site's command to the coordinator's audit."""

import re
import shlex
from collections import Counter, defaultdict
from itertools import combinations_with_replacement

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from polars_fair import InputError, InputWarning, read_counts
from polars_fair.cli.main import main
from tests import oracle
from tests.test_docs import EXAMPLE, ROOT

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

STORED = ROOT / "tests" / "fixtures" / "format1"
COUNT = "--y-true surgery --y-score risk_b --threshold 0.2 --sensitive race sex"
OPTIONS = {"y_true": "surgery", "y_score": "risk_b", "threshold": 0.2, "sensitive": ["race", "sex"]}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def two_sites(glaucoma):
    return glaucoma.filter(site="Site A").head(1500), glaucoma.filter(site="Site B").head(1500)


def command(line):
    assert main(shlex.split(line)) == 0


def count_at_site(rows, output, flags=COUNT):
    rows.write_csv("extract.csv")
    command(f"counts extract.csv {flags} --output {output}")


def same(first, second):
    assert_frame_equal(first, second, rel_tol=1e-9, abs_tol=1e-9)


@pytest.mark.parametrize("sampled", [False, True], ids=["plain", "weights and clusters"])
def test_seven_sites_counted_apart_give_the_audit_of_the_whole(glaucoma, sampled):
    cohort = glaucoma.with_columns(
        w=1 + pl.col("age") / 70, person=pl.format("{} {}", "site", pl.col("patient_id") // 20)
    )
    options = {"y_true": "surgery", "y_score": ["risk_a", "risk_b"], "threshold": [0.1, 0.2]}
    options |= {"sensitive": ["race", "sex"], "intersect": 2}
    options |= {"weight": "w", "cluster": "person"} if sampled else {}
    flags = "--y-true surgery --y-score risk_a risk_b --threshold 0.1 0.2 --sensitive race sex"
    flags += " --intersect 2" + " --weight w --cluster person" * sampled
    files = {}
    for index, ((site,), rows) in enumerate(cohort.group_by("site", maintain_order=True)):
        files[site] = f"{index}.{('parquet', 'csv', 'json')[index % 3]}"
        count_at_site(rows, files[site], flags)
    assert len(files) == 7

    intervals = {"confidence": 0.95, "adjust": "holm"}
    whole = cohort.fair.audit(**options, **intervals)
    assert whole["equalized_odds_low"].max() > 0
    merged = read_counts(files)
    pooled = merged.fair.compare(by=[], **intervals)
    assert_frame_equal(pooled, whole, check_exact=not sampled)
    same(read_counts([*reversed(files.values())]).fair.compare(**intervals), whole)
    apart = cohort.fair.audit(by=pl.col("site").alias("source"), **options, **intervals)
    same(merged.fair.compare(**intervals), apart)
    paths = " ".join(files.values())
    command(f"audit --counts {paths} --confidence 0.95 --adjust holm --output pooled.parquet")
    same(pl.read_parquet("pooled.parquet"), whole)


def test_the_documented_steps_give_each_sites_audit_and_the_pooled_one(two_sites):
    page = (ROOT / "docs" / "scale.md").read_text(encoding="utf-8")
    shell = "".join(re.findall(r"^```sh\n(.*?)^```", page, re.S | re.M)).replace("\\\n", "")
    at_site, *at_coordinator = (line.removeprefix("polars-fair ") for line in shell.splitlines())
    sites = dict(zip(("leeds", "york"), two_sites, strict=True))
    for name, rows in sites.items():
        rows.write_csv("extract.csv")
        command(at_site.replace("leeds", name))
    for line in at_coordinator:
        command(line)
    (code,) = (
        code for test, code, _ in EXAMPLE.findall(page) if test == "tests/storage/test_sites.py"
    )
    exec(code, names := {})

    cohort = pl.concat(rows.with_columns(source=pl.lit(name)) for name, rows in sites.items())
    for name, by in {"by_site": "source", "pooled": None}.items():
        expected = cohort.fair.audit(by=by, confidence=0.95, **OPTIONS)
        same(names[name], expected)
        same(pl.read_parquet(f"{name.replace('_', '-')}.parquet"), expected)


@pytest.mark.parametrize(
    ("flags", "piece"),
    [
        (f"{COUNT} age_group", "different attributes"),
        (COUNT.replace("0.2", "0.25"), "different thresholds"),
    ],
)
def test_a_site_that_counted_something_else_is_refused(two_sites, flags, piece):
    count_at_site(two_sites[0], "leeds.csv")
    count_at_site(two_sites[1], "york.csv", flags)
    with pytest.raises(InputError, match=f"{piece}.*york.csv"):
        read_counts(["leeds.csv", "york.csv"])


def test_a_site_that_pooled_its_small_groups_is_named(two_sites, capsys):
    count_at_site(two_sites[0], "leeds.csv")
    count_at_site(two_sites[1], "york.csv", f"{COUNT} --min-count 11")
    with pytest.warns(InputWarning, match="pooled differently.*york.csv") as caught:
        read_counts(["leeds.csv", "york.csv"])
    assert [warning.filename for warning in caught] == [__file__]
    capsys.readouterr()
    command("audit --counts leeds.csv york.csv")
    assert re.search("pooled differently.*york.csv", capsys.readouterr().err, re.S)


def test_a_site_that_spells_labels_in_capitals_adds_up(two_sites):
    count_at_site(two_sites[0], "leeds.csv")
    count_at_site(two_sites[1].with_columns(pl.col("sex").str.to_uppercase()), "york.csv")
    counts = read_counts({"Leeds": "leeds.csv", "York": "york.csv"})
    sizes = counts.fair.rates(by=[]).filter(attribute="sex")["n"]
    assert (
        sizes.to_list() == pl.concat(two_sites)["sex"].value_counts().sort("sex")["count"].to_list()
    )


@pytest.mark.parametrize(
    ("files", "sentence"),
    [
        (["leeds.csv", "york.csv"], r"'york.csv' were made with weights, but not those in 'leeds"),
        (["leeds.csv", "l*.csv"], r"same file.*'leeds.csv'"),
    ],
)
def test_files_that_cannot_be_added_up_stop_the_audit(two_sites, capsys, files, sentence):
    count_at_site(two_sites[0], "leeds.csv")
    count_at_site(two_sites[1], "york.csv", f"{COUNT} --weight age")
    with pytest.raises(InputError, match=sentence):
        read_counts(files)
    assert main(["audit", "--counts", *files]) == 2
    assert re.search(sentence, capsys.readouterr().err)


def test_plain_counts_in_format_1_still_open():
    rows = pl.read_csv(STORED / "rows.csv").with_columns(p=pl.col("b") >= 0.2).to_dicts()
    expected = oracle.counts(rows, [("race",), ("code",), ("race", "code")])
    assert oracle.as_counts(read_counts(STORED / "plain.csv")) == expected


def totals_by_loop():
    """The nonzero totals of the full table, by its keys and column."""
    totals, patients = Counter(), defaultdict(Counter)
    for row in pl.read_csv(STORED / "rows.csv").iter_rows(named=True):
        for model, threshold in [("a", 0.1), ("a", 0.2), ("b", 0.2)]:
            for attribute in ("race", "code"):
                key = (row["year"], model, threshold, attribute, row[attribute])
                if row["a"] is None:
                    totals[key, "excluded"] += 1
                    continue
                cell, weight = oracle.CELLS[row["y"], row[model] >= threshold], row["w"]
                added = {"n": 1, cell: 1, f"w_{cell}": weight, f"w2_{cell}": weight**2}
                totals.update({(key, name): value for name, value in added.items()})
                patients[key, row["patient"]][cell] += weight
    for (key, _), own in patients.items():
        for a, b in combinations_with_replacement(("tp", "fp", "fn", "tn"), 2):
            totals[key, f"c2_{a}_{b}"] += own[a] * own[b]
    return +totals


@pytest.mark.parametrize("name", ["full.csv", "full.json", "full.parquet"])
def test_counts_with_every_column_of_format_1_still_open(name):
    table = read_counts(STORED / name)
    assert table.columns[:5] == ["year", "model", "threshold", "attribute", "group"]
    found = {
        (row[:5], column): value
        for row in table.rows()
        for column, value in zip(table.columns[5:], row[5:], strict=True)
        if value
    }
    assert found == dict(totals_by_loop())
    assert table.fair.compare(confidence=0.95)["independence_high"].null_count() == 0
