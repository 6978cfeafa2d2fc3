"""`compare(standardize=)`, against a plain loop."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.proportion import proportion_confint

from polars_fair import InputError
from tests import frames, oracle
from tests.frames import run

PARTS = {"tpr": (["tp"], ["fn"]), "fpr": (["fp"], ["tn"])}
# Within each age, both groups are flagged alike: 20% of the young and 80% of the old.
SIMPSON = pl.DataFrame(
    [
        {"g": g, "age": age, "y": y, "p": p, "people": size * (rate if p else 10 - rate)}
        for g, sizes in {"a": (45, 5), "b": (5, 45)}.items()
        for age, rate, size in zip(("young", "old"), (2, 8), sizes, strict=True)
        for y in (0, 1)
        for p in (0, 1)
    ]
)
NAMES = {"y_true": "y", "y_pred": "p", "sensitive": "g", "frequency": "people"}


def standardized_gate(rows):
    """Without outcomes, since these flags say nothing of them."""
    counts = rows.fair.counts(**NAMES | {"y_true": None}, by="age")
    return counts.fair.check(tolerance={"independence": 0.2}, standardize="age")


def test_simpsons_paradox_has_a_large_crude_gap_and_no_standardized_one():
    counts = SIMPSON.fair.counts(**NAMES, by="age")
    assert counts.fair.compare(by=[])["equalized_odds"].item() == pytest.approx(0.96)
    result = counts.fair.compare(standardize="age", confidence=0.95)
    assert result.select("independence", "equalized_odds").row(0) == pytest.approx((0, 0))
    assert result.select("n_1", "coverage_1", "equalized_odds_p", "note").row(0) == (
        1000,
        1,
        1,
        None,
    )
    assert result.equals(SIMPSON.fair.audit(**NAMES, standardize="age", confidence=0.95))
    assert standardized_gate(SIMPSON)["verdict"].item() == "pass"


def test_the_interval_is_newcombes_at_the_effective_size():
    result = SIMPSON.fair.independence(**NAMES, standardize="age", parts=True, confidence=0.95)
    size = 1 / (0.25 / 900 + 0.25 / 100)
    low, _ = proportion_confint(size / 2, size, method="wilson")
    assert result["selection_rate_diff_high"].item() == pytest.approx(2**0.5 * (0.5 - low))


@given(
    frames.cohorts(),
    frames.ways,
    st.sampled_from([[], ["year"]]),
    st.sampled_from([["site"], ["b", "site"]]),
    st.sampled_from(["pairs", "rest", "largest"]),
)
def test_every_pair_of_the_crude_comparison_is_averaged_over_shared_strata(
    cohort, way, by, mix, versus
):
    options = {"sensitive": ["g", "h"], "by": by, "versus": versus, "incomplete": "drop"}
    result = run(way, cohort, standardize=mix, parts=True, confidence=0.9, **options)
    same = [*by, "attribute", "group_1", "group_2", "n_1", "n_2", "excluded_1", "excluded_2"]
    assert result.select(same).equals(run(way, cohort, **options).select(same))
    counts = oracle.counts(cohort.to_dicts(), ["g", "h"], by=[*by, *mix])
    for row in result.filter(pl.col("n_2") > 0, pl.col("n_1") > 0).iter_rows(named=True):
        strata = {}
        for (*keys, _, attribute, group), cells in counts.items():
            if keys[: len(by)] == [row[name] for name in by] and attribute == row["attribute"]:
                sides = strata.setdefault(tuple(keys), ([], []))
                if group == row["group_1"]:
                    sides[0].append(cells)
                elif group is not None if versus == "rest" else group == row["group_2"]:
                    sides[1].append(cells)
        pairs = [[*map(oracle.pooled, sides)] for sides in strata.values()]
        shared = [own for own in pairs if all(map(oracle.size, own))]
        assert row["coverage_2"] == pytest.approx(
            sum(oracle.size(b) for _, b in shared) / row["n_2"]
        )
        for rate, ((hit,), (miss,)) in PARTS.items():
            sums = [[(c[hit], c[hit] + c[miss]) for c in own] for own in shared]
            terms = [(m * n / (m + n), x / m - y / n) for (x, m), (y, n) in sums if m and n]
            mean = sum(w * d for w, d in terms) / sum(w for w, _ in terms) if terms else None
            assert row[f"{rate}_diff"] == pytest.approx(mean)
            assert terms or row["note"]


@pytest.mark.parametrize("design", [{}, {"weight": "w"}, {"cluster": "patient"}])
def test_one_stratum_gives_the_crude_comparison(glaucoma, design):
    rows = glaucoma.head(3_000).with_columns(w="age", patient=pl.col("patient_id") // 3, all=1)
    options = {"y_true": "surgery", "y_score": "risk_b", "threshold": 0.2, "sensitive": "race"}
    options |= {"confidence": 0.95, "ratios": True, "adjust": "holm", **design}
    crude = rows.fair.audit(**options).select(pl.col(pl.Float64))
    result = rows.fair.audit(standardize="all", **options).select(crude.columns)
    # With clusters, a stratum's size is capped before Student's t lowers it, not after.
    room = 0.02 if "cluster" in design else 1e-9
    assert result.rows() == [pytest.approx(row, abs=room, rel=room) for row in crude.rows()]


def test_a_stratum_with_no_events_leaves_a_clustered_interval_whole():
    rows = SIMPSON.with_row_index("patient").filter((pl.col("y") == 0) | (pl.col("age") == "old"))
    result = rows.fair.equalized_odds(**NAMES, cluster="patient", standardize="age", confidence=0.9)
    assert 0 == result["equalized_odds_low"].item() < result["equalized_odds_high"].item() <= 2


def test_groups_that_share_no_stratum_get_null_and_advice():
    result = SIMPSON.with_columns(ward="g").fair.audit(**NAMES, standardize="ward")
    assert result.select("independence", "coverage_1", "n_2").row(0) == (None, 0, 1000)
    assert "share no stratum of ward: use coarser strata" in result["note"].item()


def test_a_gap_that_rests_on_few_of_a_group_says_so():
    rows = SIMPSON.filter((pl.col("g") == "a") | (pl.col("age") == "old"))
    result = rows.fair.audit(**NAMES, standardize="age")
    assert result.select("coverage_1", "note").row(0) == (0.1, "most of a is in no shared stratum")


def test_an_expression_in_by_can_be_the_case_mix_and_the_plan_scans_once(tmp_path):
    SIMPSON.write_parquet(path := tmp_path / "rows.parquet")
    old = (pl.col("age") == "old").alias("old")
    plan = pl.scan_parquet(path).fair.independence(**NAMES, by=old, standardize="old")
    assert frames.scans(plan) == 1
    assert plan.collect()["independence"].item() == pytest.approx(0)


@pytest.mark.parametrize("name", ["aeg", pl.col("age")])
def test_the_case_mix_must_be_a_stratum(name):
    with pytest.raises(InputError) as caught:
        SIMPSON.fair.counts(**NAMES, by="age").fair.compare(standardize=name)
    assert caught.value.argument == "standardize"


def test_a_gap_that_rests_on_few_of_a_group_cannot_pass():
    rows = SIMPSON.filter((pl.col("g") == "a") | (pl.col("age") == "old"))
    checked = standardized_gate(rows)
    assert checked.select("value", "verdict").row(0) == (pytest.approx(0), "inconclusive")


def test_a_rate_says_when_most_of_its_denominator_weighs_nothing():
    rows = SIMPSON.filter((pl.col("g") == "a") | (pl.col("age") == "old") | (pl.col("y") == 0))
    result = rows.fair.equalized_odds(**NAMES, standardize="age")
    note = "tpr leaves out over a tenth of its denominator in a"
    assert result.select("coverage_1", "note").row(0) == (1, note)
