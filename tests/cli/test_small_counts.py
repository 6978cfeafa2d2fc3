"""`min_count` blanks a small group's numbers, or is refused. It is never passed over."""

import json
from pathlib import Path

import polars as pl
import pytest

from polars_fair.scores.performance import MEASURES

ROWS = ("x.csv", "--y-true", "y", "--y-score", "s", "--sensitive", "g")
CUT = (*ROWS, "--threshold", 0.5)
# The cells tp, fn, fp and tn. `cover` is the smallest group that can be hidden beside `small`.
LARGE = {"big": (400, 100, 200, 800), "wide": (300, 100, 200, 700), "cover": (40, 30, 30, 90)}
SMALL = {"small": (4, 3, 2, 5)}


def write(*sites):
    kinds = [(1, 0.8), (1, 0.3), (0, 0.7), (0, 0.1)]
    cells = [
        (site, group, y, score, n)
        for site, groups in enumerate(sites)
        for group, counts in groups.items()
        for (y, score), n in zip(kinds, counts, strict=True)
    ]
    rows = pl.DataFrame(cells, ["site", "g", "y", "s", "n"], orient="row")
    rows.select(pl.exclude("n").gather(pl.int_range(pl.len()).repeat_by("n").explode())).write_csv(
        "x.csv"
    )


@pytest.fixture(params=["option", "file"])
def both(call, request):
    """A command's result as it is, and under a `min_count` of 11. Its view must work too."""
    Path("a.toml").write_text("min_count = 11")
    limit = ("--min-count", 11) if request.param == "option" else ("--config", "a.toml")

    def results(*words):
        found = [call(*words, *more, "--format", "json") for more in ((), limit)]
        assert found[0][0] == found[1][0] != 2, found
        assert "hidden" in call(*words, *limit)[1]
        return [pl.DataFrame(json.loads(out), infer_schema_length=None) for _, out, _ in found]

    return results


def assert_blank(plain, blanked, rows, columns):
    for name in columns:
        assert plain.filter(rows)[name].count(), name
        assert not blanked.filter(rows)[name].count(), name


def assert_kept(plain, blanked, rows):
    assert plain.filter(rows).height
    assert blanked.filter(rows).select(plain.columns).rows() == plain.filter(rows).rows()


@pytest.mark.parametrize(
    "source",
    [ROWS, (*ROWS, "--threshold", 0.512345), ("--counts", "s.parquet", "--threshold", 0.5)],
)
def test_performance_blanks_the_group_and_one_to_cover_it(call, both, source):
    write(LARGE | SMALL)
    call("scores", *ROWS, "-o", "s.parquet")
    plain, blanked = both("performance", *source)
    assert source == ROWS or {*plain["measure"]} == {*MEASURES}
    hidden = pl.col("group").is_in(["small", "cover"]).fill_null(False)
    assert_blank(plain, blanked, hidden, ["n", "events", "value", "low", "high"])
    assert_kept(plain, blanked, ~hidden)


def test_performance_blanks_only_what_needs_the_small_cell(both):
    write(LARGE | {"small": (40, 3, 30, 50)})
    plain, blanked = both("performance", *CUT)
    shown = blanked.filter(group="small").drop_nulls("value")["measure"]
    assert {*shown} & {*MEASURES[:9]} == {"prevalence", "specificity"}
    assert_kept(plain, blanked, pl.col("measure") == "prevalence")


def test_a_small_cohort_is_blanked_too(both):
    write(LARGE, SMALL)
    plain, blanked = both("performance", *CUT, "--by", "site")
    cohort = (pl.col("site") == 1) & pl.col("attribute").is_null()
    assert_blank(plain, blanked, cohort, ["n", "events", "value", "low", "high"])


@pytest.mark.parametrize("more", [(), ("--tolerance", 0.1, "--versus", "rest")])
def test_floors(both, more):
    write(LARGE | SMALL)
    plain, blanked = both("check", *CUT, "--at-least", "sensitivity=0.27", *more)
    floor = pl.col("bound") == "at_least"
    numbers = ["n_1", "value", "low", "high", "sample_multiple"]
    assert_blank(plain, blanked, floor & (pl.col("group_1") == "small"), numbers)
    assert_kept(plain, blanked, floor & (pl.col("group_1") == "big"))


def test_the_patients_needed_for_a_pair(both):
    write(LARGE | SMALL)
    plain, blanked = both("check", *CUT, "--tolerance", "equal_opportunity=0.4")
    assert_blank(plain, blanked, pl.col("group_2") == "small", ["n_2", "sample_multiple"])


def test_levels(both):
    write(SMALL, LARGE | SMALL, LARGE | SMALL)
    plain, blanked = both("trend", *CUT, "--over", "site", "--baseline", 2, "--levels")
    numbers, cohort = ["n_1", "value", "diff", "diff_low"], pl.col("attribute").is_null()
    assert_blank(plain, blanked, pl.col("group_1") == "small", [*numbers, "change"])
    assert_blank(plain, blanked, cohort & (pl.col("site") == 0), numbers)
    assert_kept(plain.drop("change"), blanked, cohort & (pl.col("site") == 2))


def test_heterogeneity_is_blank_for_a_group_that_is_small_at_one_site(both):
    grown = LARGE | {"small": (40, 30, 20, 50)}
    write(grown, grown, LARGE | SMALL)
    plain, blanked = both("heterogeneity", *CUT, "--across", "site")
    numbers = ["n_2", "sites", "diff", "diff_low", "diff_high", "tau", "p"]
    numbers += ["predicted_low", "predicted_high"]
    assert_blank(plain, blanked, pl.col("group_2") == "small", numbers)
    assert_kept(plain, blanked, (pl.col("group_1") == "big") & (pl.col("group_2") == "wide"))


@pytest.mark.parametrize(
    "words", [("performance",), ("check", "--at-least", "tpr=0.5"), ("heterogeneity",)]
)
def test_a_note_does_not_say_that_a_tiny_group_has_no_cases(both, words):
    write(*[LARGE | {"small": (0, 0, 2, 5)}] * 3)
    more = ("--across", "site") if words == ("heterogeneity",) else ("--by", "site")
    plain, blanked = both(words[0], *CUT, *words[1:], *more)
    small = pl.any_horizontal(pl.col("^group.*$") == "small")
    assert plain.filter(small)["note"].count()
    assert {*blanked.filter(small)["note"]} == {
        "some numbers are left blank, to protect a small count"
    }


@pytest.mark.parametrize("text", [None, "min_count = 11", "[subgroups]\nmin-count = 11"])
def test_subgroups_refuses_it_and_does_not_offer_min_size(call, text):
    write(LARGE | SMALL)
    Path("a.toml").write_text(text or "")
    code, out, err = call(
        "subgroups", *CUT, "--config", "a.toml", *(() if text else ("--min-count", 11))
    )
    assert (code, out, "cannot protect" in err, "size" in err) == (2, "", True, False)
    assert "min_count" in err.replace("-", "_")
