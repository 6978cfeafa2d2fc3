"""`choose_thresholds`, against brute force."""

import pickle
from itertools import combinations, product

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.simulations.choices import sweep
from polars_fair import FairnessError, InputError, InputWarning
from polars_fair.remedies import search
from tests import oracle

pytestmark = pytest.mark.filterwarnings("ignore::polars_fair.InputWarning")
GRID = [step / 100 for step in range(1, 100)]
NAMES = {"y_true": "surgery", "y_score": "risk_b", "threshold": GRID}


@pytest.fixture(scope="module")
def counts(glaucoma):
    return glaucoma.fair.counts(**NAMES, sensitive=["race", "sex"])


def brute_force(counts, miss_cost, per_group, tolerance=(), at_least=(), at_most=(), capacity=1):
    """The least cost over every choice, or None."""
    groups = [own.to_dicts() for own in counts.partition_by("group")]
    choices, costs = product(*groups) if per_group else zip(*groups, strict=True), []
    for choice in choices:
        rules = choice if per_group else [oracle.pooled(choice)]
        shares = [oracle.rates(own)["independence"][0] for own in rules]
        rates = [
            dict(zip(("tpr", "fpr"), oracle.rates(c)["equalized_odds"], strict=True))
            for c in choice
        ]
        slack = [capacity - share for share in shares]
        slack += [
            None if r[n] is None else r[n] - v for r in rates for n, v in dict(at_least).items()
        ]
        slack += [
            None if r[n] is None else v - r[n] for r in rates for n, v in dict(at_most).items()
        ]
        for gaps in (oracle.metrics(*pair) for pair in combinations(choice, 2)):
            slack += [None if gaps[n] is None else v - gaps[n] for n, v in dict(tolerance).items()]
        if all(0 < s < 1 for s in shares) and all(s is not None and s > -1e-12 for s in slack):
            costs.append(sum(miss_cost * own["fn"] + own["fp"] for own in choice))
    return min(costs, default=None)


shares = st.sampled_from([0.05, 0.1, 0.2, 0.25, 0.4, 0.6])


@settings(max_examples=150)
@given(
    st.integers(0, 10_000),
    st.lists(st.sampled_from([12, 40, 300]), min_size=2, max_size=4),
    st.booleans(),
    st.fixed_dictionaries(
        {
            "tolerance": st.dictionaries(
                st.sampled_from(oracle.METRICS), shares, min_size=1, max_size=2
            )
        },
        optional={
            "at_least": st.fixed_dictionaries({"tpr": shares}),
            "at_most": st.fixed_dictionaries({"fpr": shares}),
            "capacity": shares,
        },
    ),
)
def test_the_cost_is_that_of_brute_force(seed, sizes, own, limits):
    counts = sweep(sizes, 0.4, 14, seed).filter(pl.col("threshold").is_between(-1, 2))
    limits = {name: v for name, v in limits.items() if not (own and name == "capacity")}
    options = {"miss_cost": 2.5, "per_group": "g" if own else None}
    expected = brute_force(counts, **options, **limits)
    try:
        chosen = counts.fair.choose_thresholds(confidence=None, **options, **limits)
    except FairnessError as error:
        assert expected is None
        argument, name, _, nearest, note = error.table.row(0)
        if nearest is not None and "without" not in note:
            step = 0.001 if argument == "at_least" else -0.001
            for value, solved in ((nearest, True), (nearest + step, False)):
                loosened = limits | {argument: limits[argument] | {name: value} if name else value}
                assert (brute_force(counts, **options, **loosened) is not None) == solved
    else:
        assert chosen["cost"].sum() == expected
        assert chosen["cost_unconstrained"].sum() == brute_force(counts, **options)
        picked = counts.join(chosen, on=["group", "threshold"], how="semi")
        assert brute_force(picked, **options, **limits) == expected


@settings(max_examples=300)
@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(1, 3))
def test_the_search_is_exact_even_when_margins_are_wider_than_the_tolerance(seed, groups, axes):
    random, group = np.random.default_rng(seed), np.repeat(np.arange(groups), 6)
    cost = np.sort(random.integers(0, 20, (groups, 6))).ravel().astype(float)
    low = random.integers(0, 8, (axes, len(group))).astype(float)
    high = low + random.integers(0, 7, low.shape) - 4
    costs = [
        cost[[*choice]].sum()
        for choice in product(*np.arange(len(group)).reshape(groups, 6))
        if all((high[:, a] <= low[:, b]).all() for a in choice for b in choice if a != b)
    ]
    best = search.cheapest(search.Candidates(groups, group, cost, low, high))
    assert (None if best is None else cost[best].sum()) == min(costs, default=None)


def test_a_shared_threshold_holds_for_every_attribute_and_a_calibrated_one_is_the_odds(glaucoma):
    counts = glaucoma.fair.counts(**NAMES | {"y_score": ["risk_a"]}, sensitive=["race", "sex"])
    chosen = counts.lazy().fair.choose_thresholds(miss_cost=4, tolerance={"equalized_odds": 0.2})
    assert chosen.columns[:5] == ["model", "attribute", "group", "threshold", "n"]
    assert chosen["attribute"].to_list() == ["race"] * 5 + ["sex"] * 2
    assert chosen["threshold"].unique().item() == pytest.approx(1 / (1 + 4), abs=0.03)


def test_each_stratum_and_model_is_solved_by_itself(glaucoma):
    options = {"miss_cost": 3, "per_group": "sex", "at_least": {"tpr": 0.7}}
    both = NAMES | {"y_score": ["risk_a", "risk_b"], "sensitive": ["race", "sex"]}
    counts = glaucoma.fair.counts(**both, by="site")
    parts = counts.partition_by("site", "model")
    apart = pl.concat(part.fair.choose_thresholds(**options) for part in parts)
    assert counts.fair.choose_thresholds(**options).equals(apart)
    pooled = glaucoma.fair.counts(**both).fair.choose_thresholds(**options)
    assert counts.fair.choose_thresholds(by=[], **options).equals(pooled)


def test_weights_count_in_the_cost_like_repeated_rows(glaucoma):
    rows = glaucoma.with_columns(w=pl.col("age") // 30 + pl.col("surgery"))
    weighted, repeated = (
        rows.fair.counts(**NAMES, sensitive="race", **{name: "w"})
        .fair.choose_thresholds(miss_cost=2, capacity=0.2)
        .select("threshold", "cost", "tpr")
        for name in ("weight", "frequency")
    )
    assert weighted.equals(repeated)


def test_returning_patients_widen_the_margin(glaucoma):
    rows, options = pl.concat([glaucoma] * 6), {"tolerance": {"equalized_odds": 0.08}}
    once, clustered, naive = (
        frame.fair.counts(**NAMES, sensitive="race", cluster=cluster)
        .fair.choose_thresholds(miss_cost=4, per_group="race", **options)["cost"]
        .sum()
        / frame.height
        for frame, cluster in ((glaucoma, None), (rows, "patient_id"), (rows, None))
    )
    assert naive < 0.9 * once
    assert clustered == pytest.approx(once, rel=0.02)


def test_a_gap_closed_by_serving_everyone_worse_is_warned_of(counts):
    with pytest.warns(InputWarning, match=r"serving everyone worse.*at_least"):
        chosen = counts.fair.choose_thresholds(
            miss_cost=4, tolerance={"equalized_odds": 0.05}, confidence=None
        )
    assert chosen["tpr"].max() < 0.2
    assert chosen["note"].null_count() == 0


def test_small_groups_are_told_that_they_are_too_small():
    small = sweep((500, 400), 0.15, 100, 0)
    options = {"miss_cost": 6, "tolerance": {"equalized_odds": 0.12}, "per_group": "g"}
    with pytest.warns(InputWarning, match=r"margin takes much.*'1' of 'g'"):
        small.fair.choose_thresholds(**options)
    with pytest.raises(FairnessError, match=r"too few patients.*confidence=None"):
        small.fair.choose_thresholds(at_least={"tpr": 0.5}, at_most={"fpr": 0.5}, **options)


@pytest.mark.parametrize("per_group", [None, "race"])
def test_a_group_with_no_events_is_named_and_can_be_exempt(glaucoma, per_group):
    rare = glaucoma.filter(~pl.col("surgery")).head(40).with_columns(race=pl.lit("Rare"))
    counts = pl.concat([glaucoma, rare]).fair.counts(**NAMES, sensitive="race")
    options = {"miss_cost": 4, "at_least": {"tpr": 0.6}, "per_group": per_group}
    with pytest.raises(FairnessError, match=r"undefined.*'Rare' of 'race'.*exempt="):
        counts.fair.choose_thresholds(**options)
    chosen = counts.fair.choose_thresholds(exempt={"race": "Rare"}, **options)
    assert chosen["tpr"].min() >= 0.6
    shared = counts.fair.choose_thresholds(miss_cost=4) if per_group else chosen
    expected = (shared["threshold"][0], "exempt from the constraints")
    assert chosen.filter(group="Rare").select("threshold", "note").row(0) == expected


def test_no_solution_names_no_stratum_and_survives_pickling(glaucoma):
    counts = glaucoma.fair.counts(**NAMES, sensitive="sex", by="site")
    with pytest.raises(FairnessError) as caught:
        counts.fair.choose_thresholds(miss_cost=4, at_least={"tpr": 0.9}, capacity=0.1)
    error = pickle.loads(pickle.dumps(caught.value))
    assert "Site" not in str(error)
    assert error.table.select("site", "constraint", "asked").row(0) == ("Site A", "capacity", 0.1)


def test_thresholds_on_another_scale_are_no_answer(glaucoma):
    counts = glaucoma.fair.counts(**NAMES | {"threshold": [10, 20]}, sensitive="sex")
    with pytest.raises(FairnessError, match=r"flags nobody or everybody.*scale"):
        counts.fair.choose_thresholds(miss_cost=4, tolerance=0.1)


@pytest.mark.parametrize(
    ("options", "argument"),
    [
        *(({"miss_cost": cost}, "miss_cost") for cost in (0, -1, None, True, "4", float("nan"))),
        ({"at_least": 0.8}, "at_least"),
        ({"at_least": {"recal": 0.8}}, "at_least"),
        ({"at_most": {"fpr": 20}}, "at_most"),
        ({"capacity": 0.1, "per_group": "race"}, "capacity"),
        ({"per_group": "rase"}, "per_group"),
        ({"per_group": ["race"]}, "per_group"),
        ({"tolerance": {"auroc_gap": 0.1}}, "tolerance"),
        ({"tolerance": -1}, "tolerance"),
        ({"exempt": {"race": "Martian"}}, "exempt"),
        ({"confidence": 95}, "confidence"),
    ],
)
def test_bad_arguments_are_refused(counts, options, argument):
    with pytest.raises(InputError) as caught:
        counts.fair.choose_thresholds(**{"miss_cost": 4} | options)
    assert caught.value.argument == argument


def test_a_table_that_is_no_sweep_of_one_cohort_is_refused(counts):
    one = counts.filter(threshold=0.2)
    for table in (one, one.drop("threshold"), counts.slice(1), pl.concat([counts, one])):
        with pytest.raises(InputError) as caught:
            table.fair.choose_thresholds(miss_cost=4)
        assert caught.value.argument == "threshold"


def test_a_search_past_its_limit_is_refused(counts, monkeypatch):
    monkeypatch.setattr(search, "MOST_WORK", 10)
    with pytest.raises(InputError, match="fewer thresholds"):
        counts.fair.choose_thresholds(miss_cost=4, per_group="race")


def test_excluded_patients_are_named_beside_a_capacity_and_as_a_stratum_with_nobody(glaucoma):
    rows = glaucoma.with_columns(surgery=pl.when(pl.col("site") != "Site A").then("surgery"))
    counts = rows.fair.counts(**NAMES, sensitive="sex", by="site", incomplete="drop")
    notes = counts.fair.choose_thresholds(miss_cost=4, capacity=0.2, by=[])["note"]
    assert notes.str.contains("capacity leaves out the excluded").to_list() == [True] * len(notes)
    with pytest.raises(FairnessError, match="every row is excluded"):
        counts.fair.choose_thresholds(miss_cost=4)


@pytest.mark.parametrize("name", ["Recall", "Sensitivity"])
def test_a_rate_by_its_title_is_told_its_name(counts, name):
    with pytest.raises(InputError, match="by the name 'tpr'"):
        counts.fair.choose_thresholds(miss_cost=4, at_least={name: 0.8})
