"""Programs written against a release keep working, and the tables that it stored still open."""

import json
import shutil
from functools import cache
from pathlib import Path

import polars as pl
import pytest

import polars_fair
from tests.released import probes
from tests.released.breaks import DELIBERATE

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/interface.json"))
STORED = sorted(path for release in RELEASES for path in (release / "counts").iterdir())
STORES = [release for release in RELEASES if (release / "store").exists()]
CHANGELOG = Path(__file__).parents[2] / "CHANGELOG.md"


def frozen(release, part):
    return json.loads((release / "interface.json").read_text())[part]


def changed(was, now):
    """A keyword or a flag that was required may become optional."""
    kind, _, need = was.rpartition(", ")
    return now != was and not (need == "required" and str(now).startswith(f"{kind}, "))


def breaks(then, now):
    """What is gone or changed, and what is new and required."""
    found = [name for name in then if name not in now]
    for name in then.keys() & now.keys():
        found += [f"{name} {k}" for k, was in then[name].items() if changed(was, now[name].get(k))]
        added = now[name].keys() - then[name].keys()
        found += [f"{name} {key}" for key in added if now[name][key].endswith("required")]
    return found


def altered(then, now):
    """The results that lost a column, changed its type or place, or have another exit code."""
    return [name for name, was in then.items() if [n for n in now.get(name, []) if n in was] != was]


@cache
def today(part):
    return (probes.INTERFACES | probes.RESULTS)[part]()


def breaks_since(release):
    found = [name for p in probes.INTERFACES for name in breaks(frozen(release, p), today(p))]
    return found + [name for p in probes.RESULTS for name in altered(frozen(release, p), today(p))]


def test_every_break_since_a_release_is_deliberate():
    found = {name for release in RELEASES for name in breaks_since(release)}
    assert found == {name for names in DELIBERATE.values() for name in names}


def test_every_deliberate_break_has_its_changelog_entry():
    changelog = CHANGELOG.read_text(encoding="utf-8")
    assert [entry for entry in DELIBERATE if f"| {entry}" not in changelog] == []


def assert_same_results(path, recorded):
    """A result may have gained columns since it was recorded."""
    then = json.loads(recorded.read_text())
    assert probes.as_recorded(probes.opened(path), then) == [
        pytest.approx(row, abs=2e-9) for row in then
    ]


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parents[1].name}/{path.name}")
def test_a_stored_table_opens_with_the_same_results(path):
    assert_same_results(path, path.parents[1] / "results" / f"{path.name}.json")


@pytest.mark.parametrize("release", STORES, ids=lambda path: path.name)
def test_a_store_and_its_configuration_go_on_working(release, call, tmp_path):
    shutil.copytree(release / "store", tmp_path / "store")
    shutil.copy(release / "audit.toml", tmp_path)
    assert_same_results(tmp_path / "store", release / "results" / "store.json")
    later = probes.cohort().with_columns(pl.col("month").dt.offset_by("1y")).filter(year=2025)
    later.write_csv(tmp_path / "later.csv")
    assert call("counts", "later.csv", "--config", "audit.toml", "-o", "store")[0] == 0
    assert polars_fair.read_counts("store").filter(attribute="sex")["n"].sum() == 900 + 450
    for words in (["check"], ["trend"], ["report", "-o", "r.html"]):
        code, _, err = call(*words, "--config", "audit.toml")
        assert (code, "warning" in err) == (0, False)


def test_every_kind_of_table_is_stored_in_every_format():
    names = {f"{name}.{suffix}" for name in probes.COUNTED for suffix in probes.FORMATS}
    assert names <= {path.name for path in STORED}


@pytest.mark.parametrize(
    ("now", "found"),
    [
        ({"f": {"a": "keyword, 1", "b": "keyword, None"}, "g": {"x": "keyword, required"}}, []),
        ({}, ["f"]),
        ({"f": {"a": "keyword, required"}}, ["f a"]),
        ({"f": {}}, ["f a"]),
        ({"f": {"a": "keyword, 2"}}, ["f a"]),
        ({"f": {"a": "keyword, 1", "b": "keyword, required"}}, ["f b"]),
    ],
)
def test_adding_is_no_break_but_removing_or_changing_is(now, found):
    assert breaks({"f": {"a": "keyword, 1"}}, now) == found


@pytest.mark.parametrize(
    ("now", "found"),
    [([0, "a", "x", "b"], []), ([0, "b", "a"], ["f"]), ([0, "a"], ["f"]), ([1, "a", "b"], ["f"])],
)
def test_a_result_may_gain_columns_and_nothing_else(now, found):
    assert altered({"f": [0, "a", "b"]}, {"f": now}) == found


def test_stored_counts_with_no_outcome_open():
    table = polars_fair.read_counts(Path(__file__).parent / "no_outcomes.csv")
    result = table.fair.compare(metrics="independence", confidence=0.95)
    assert result.select("group_1", "group_2", "independence").rows() == [("007", None, 0.25)]
