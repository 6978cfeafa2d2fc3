"""The excluded cases of a group are protected like any other count, and so is its top weight."""

import re

import polars as pl
import pytest

from tests.defaults.routes import configure
from tests.report.conftest import report  # noqa: F401

OPTIONS = {"y_true": "y", "y_pred": "p", "sensitive": "g", "incomplete": "drop"}
KINDS = ((1, 1), (0, 1), (1, 0), (0, 0), (1, None), (0, None))
# Each group's tp, fp, fn and tn, then its excluded cases and its other excluded rows.
GROUPS = {
    "few lost cases": (30, 200, 20, 2_000, 7, 40),
    "few lost others": (300, 200, 100, 2_000, 25, 7),
    "few cases": (4, 200, 3, 2_000, 14, 20),
    "safe": (300, 200, 100, 2_000, 20, 20),
    "large": (600, 400, 200, 4_000, 30, 30),
}
ROWS = pl.DataFrame(
    [
        (group, *kind)
        for group, counts in GROUPS.items()
        for kind, count in zip(KINDS, counts, strict=True)
        for _ in range(count)
    ],
    {"g": pl.String, "y": pl.Int8, "p": pl.Int8},
    orient="row",
).with_columns(w=1 + pl.int_range(pl.len()) / 100_000)


def shows_a_small_count(table):
    counts = [pl.col("^(excluded.*|gate_(lost_)?cases_.)$")]
    for everyone, cases in [
        ("excluded", "excluded_positives"),
        *((f"excluded_{side}", f"gate_lost_cases_{side}") for side in (1, 2)),
    ]:
        if everyone in table and cases in table:
            counts.append(pl.col(everyone) - pl.col(cases))
    return table.select(pl.any_horizontal(own.is_between(1, 10) for own in counts).any()).item()


def test_pooling_leaves_no_small_count_of_excluded_cases_or_of_the_others():
    counts = ROWS.fair.counts(**OPTIONS)
    pooled = counts.fair.pool_small()
    assert (shows_a_small_count(counts), shows_a_small_count(pooled)) == (True, False)
    assert pooled["excluded_positives"].sum() == 7 + 25 + 14 + 20 + 30
    for versus in ("pairs", "rest"):
        assert not shows_a_small_count(pooled.fair.compare(versus=versus, confidence=0.95))


def test_a_pool_has_only_the_largest_weight_of_all_its_members():
    pooled = ROWS.fair.counts(**OPTIONS, weight="w").fair.pool_small()
    assert pooled.height < len(GROUPS)
    for label, largest in pooled.select("group", "w_max").rows():
        members = [group for group in GROUPS if group in label]
        assert largest == ROWS.drop_nulls("p").filter(pl.col("g").is_in(members))["w"].max()


@pytest.mark.parametrize(
    "words",
    [("counts",), ("audit", "--confidence", 0.95), ("check", "--tolerance", 0.1)],
    ids=lambda words: words[0],
)
def test_no_command_writes_one_under_min_count(call, words):
    ROWS.write_parquet("rows.parquet")
    configure(OPTIONS | {"min_count": 11})
    command, *more = words
    code = call(command, "rows.parquet", "--config", "audit.toml", *more, "-o", "out.parquet")[0]
    assert code in (0, 1)
    assert not shows_a_small_count(pl.read_parquet("out.parquet"))


def test_the_report_names_groups_that_lost_cases_without_a_count_or_a_weight(report):  # noqa: F811
    page = report(ROWS, **OPTIONS, weight="w", tolerance=0.1, max_excluded=0.1)
    named = re.search(r"were excluded for (.*?), so", page["unknown"])[1]
    assert sorted(re.findall("“(.*?)”", named)) == ["few cases", "few lost cases"]
    assert not re.search(r"\d", named)
    assert not re.search(r"\b(7|14) (of|excluded)\b|\bof 7\b", " ".join(page.sections.values()))
    assert not re.search(
        "excluded_positives|gate_(lost_)?cases|w_max", page.source + str(page.figures)
    )
