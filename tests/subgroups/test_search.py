"""The search for subgroups, on harms that were planted."""

import numpy as np
import polars as pl
import pytest

import polars_fair

OPTIONS = {"y_true": "y", "y_pred": "p", "sensitive": ["a", "b", "c", "d"]}
HARMED = (pl.col("a") == "1") & (pl.col("c") == "2")


def cohort(harmed=HARMED, size=20_000):
    """The harmed have a miss rate of 60%, and the others of 20%."""
    random = np.random.default_rng(3)
    rows = pl.DataFrame({name: random.integers(0, 3, size).astype(str) for name in "abcd"})
    rows = rows.with_columns(y=random.random(size) < 0.3, u=random.random(size))
    chance = pl.when(~pl.col("y")).then(0.1).when(harmed).then(0.4).otherwise(0.8)
    return rows.with_columns(p=pl.col("u") < chance).with_row_index("id")


@pytest.mark.parametrize("lazy", [False, True])
def test_one_harm_gives_one_row_with_the_numbers_of_its_patients(lazy):
    rows = cohort()
    (found,) = (rows.lazy() if lazy else rows).fair.find_subgroups(**OPTIONS).to_dicts()
    inside, outside = rows.filter("y", HARMED), rows.filter("y", ~HARMED)
    value, rest = 1 - inside["p"].mean(), 1 - outside["p"].mean()
    expected = {"rate": "fnr", "rank": 1, "attribute": "a & c", "group": "1 & 2"}
    expected |= {"n": rows.filter(HARMED).height, "denominator": inside.height}
    expected |= {"value": value, "rest": rest, "diff": value - rest}
    expected["excess"] = (value - rest) * inside.height
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert 0.25 < found["diff_low"] < found["diff"]
    assert found["p"] < 1e-6


def test_two_harms_give_two_rows_and_none_gives_none():
    other = (pl.col("a") == "0") & (pl.col("b") == "0") & (pl.col("d") == "1")
    found = cohort(HARMED | other).fair.find_subgroups(**OPTIONS)
    assert found.select("rank", "group").rows() == [(1, "1 & 2"), (2, "0 & 0 & 1")]
    nothing = cohort(pl.lit(False)).fair.find_subgroups(**OPTIONS)
    assert nothing.is_empty()
    assert nothing.schema == found.schema


def test_a_subgroup_is_spelt_as_an_intersection():
    rows = cohort().with_columns(pl.col("c").replace("2", "x & y"))
    found = rows.fair.find_subgroups(**OPTIONS)
    counts = rows.fair.counts(**OPTIONS | {"sensitive": [("a", "c")]})
    assert found.join(counts, on=["attribute", "group", "n"]).height == 1


def test_a_rate_in_which_higher_is_better_finds_the_same_patients():
    missed, caught = (cohort().fair.find_subgroups(**OPTIONS, rates=r) for r in ("fnr", "recall"))
    assert caught["value"].item() == pytest.approx(1 - missed["value"].item())
    assert caught.select("group", "diff", "p").equals(missed.select("group", "diff", "p"))


def test_each_stratum_is_searched_apart():
    rows = pl.concat([cohort().with_columns(site=1), cohort(pl.lit(False)).with_columns(site=2)])
    found = rows.fair.find_subgroups(**OPTIONS, by="site")
    assert found.select("site", "group").rows() == [(1, "1 & 2")]


def test_one_patient_with_many_visits_is_no_subgroup_with_cluster():
    rows = cohort(pl.lit(False), 3_000)
    rows = pl.concat([rows, *[rows.filter("y", ~pl.col("p")).head(1)] * 150])
    assert rows.fair.find_subgroups(**OPTIONS).height
    assert rows.fair.find_subgroups(**OPTIONS, cluster="id").is_empty()


def test_halved_scores_in_the_diabetes_data_come_first(public_data):
    rows = pl.read_parquet(public_data / "diabetes.parquet")
    harmed = pl.all_horizontal(
        pl.col("race") == "AfricanAmerican",
        pl.col("gender") == "Female",
        pl.col("age") == "[50-70)",
    )
    assert rows.filter(harmed).height > 1_000
    rows = rows.with_columns(pl.col("score") * pl.when(harmed).then(0.5).otherwise(1))
    found = rows.fair.find_subgroups(
        y_true="readmitted", y_score="score", threshold=0.15, sensitive=["race", "gender", "age"]
    )
    assert found["group"][0] == "AfricanAmerican & Female & [50-70)"


def test_too_many_combinations_are_refused_before_a_row_is_read():
    def fail(rows):
        raise AssertionError("The rows were read.")

    names = [f"a{k}" for k in range(40)]
    rows = pl.LazyFrame({"y": [1], "p": [1]} | dict.fromkeys(names, "x")).map_batches(fail)
    with pytest.raises(polars_fair.InputError, match=r"10,700.*2,000"):
        rows.fair.find_subgroups(y_true="y", y_pred="p", sensitive=names)


@pytest.mark.parametrize(
    "given", [{"depth": 0}, {"min_size": 0.5}, {"rates": "selection_rate"}, {"confidence": 95}]
)
def test_a_bad_argument_is_named(given):
    with pytest.raises(polars_fair.InputError) as caught:
        cohort(size=50).fair.find_subgroups(**OPTIONS, **given)
    assert [caught.value.argument] == [*given]


def test_a_small_group_that_is_better_off_does_not_list_every_other_one():
    sizes = {"w": (12_000, 0.3), "x": (400, 0.3), "y": (400, 0.3), "z": (3_000, 0.1)}
    rows = [
        (group, flag, round(size * (1 - missed if flag else missed)))
        for group, (size, missed) in sizes.items()
        for flag in (False, True)
    ]
    frame = pl.DataFrame(rows, schema=["g", "p", "k"], orient="row").with_columns(y=True)
    found = frame.fair.find_subgroups(y_true="y", y_pred="p", sensitive="g", frequency="k")
    assert found["group"].to_list() == ["w"]


@pytest.mark.parametrize(("outcome", "lost"), [(0, 150), (1, 20)])
def test_an_empty_list_is_refused_if_much_of_a_group_was_excluded(outcome, lost):
    complete = pl.DataFrame({"y": [1] * 100 + [0] * 900, "p": [0, 1] * 500, "g": "a", "h": "b"})
    unscored = complete.filter(y=outcome).with_columns(p=pl.lit(None, pl.Int64))
    options = {"y_true": "y", "y_pred": "p", "sensitive": ["g", "h"], "incomplete": "drop"}
    assert pl.concat([complete, unscored[:9]]).fair.find_subgroups(**options).is_empty()
    with pytest.raises(polars_fair.InputError) as caught:
        pl.concat([complete, unscored[:lost]]).fair.find_subgroups(**options)
    assert (caught.value.argument, caught.value.column) == ("incomplete", "g")
