"""The interval of a change between models, its cost, and comparisons at a common case mix."""

from dataclasses import replace
from itertools import product

import polars as pl

from bench.encounters import ATTRIBUTES, encounters
from bench.harness import Bench, Entry, progress, table, times
from bench.simulations.models import CHANGES, Models, case_mix, models

_DESIGNS = (
    *(("plain", sizes) for sizes in ((30, 30), (100, 4_000), (600, 600), (8_000, 8_000))),
    *(("weights", sizes) for sizes in ((50, 50), (2_000, 2_000))),
    *(("clusters", sizes) for sizes in ((30, 30), (250, 250))),
)


def run(bench: Bench) -> str:
    return "\n\n".join(part(bench) for part in (_coverage, _widths, _speed, _case_mix))


def _coverage(bench: Bench) -> str:
    rows, most = [], 1 if bench.quick else None
    for design, sizes in _DESIGNS[:most]:
        progress(f"  {design}, {sizes}")
        runs = 20 if bench.quick else 1_000 if design == "clusters" else 4_000
        found = pl.concat(
            models(Models(design, sizes, prevalence, change, likeness), runs).with_columns(
                change=pl.lit(change), typical=(prevalence, likeness) == (0.2, 0.9)
            )
            for prevalence, likeness in [*product((0.2, 0.03), (0.9, 0.4))][:most]
            for change in CHANGES
        )
        null = found.filter(pl.col("change").is_in(["no gap", "no change"]))
        power = found.filter("typical", metric="equalized_odds", change="halved")["found"].item()
        shares = (found["covered"].min(), null["found"].max(), power)
        rows.append([design, f"{sizes[0]:,} and {sizes[1]:,}", *(f"{s:.1%}" for s in shares)])
    header = ["Design", "Patients", "Lowest coverage", "No change: interval leaves 0"]
    return table([*header, "Power: gap halved"], rows)


def _widths(bench: Bench) -> str:
    runs, rows = 20 if bench.quick else 500, []
    for change in [*CHANGES][: 1 if bench.quick else None]:
        alike = Models("plain", (4_000, 4_000), 0.2, change, 0.9)
        found, apart = models(alike, runs), models(replace(alike, likeness=0), runs)
        ratios = (found["width"] / apart["width"], found["over_separate"])
        rows.append([change, *(f"{own.min():.2f} to {own.max():.2f}" for own in ratios)])
    header = ["From baseline to model", "Width over that for independent models"]
    return table([*header, "Over that from two separate audits"], rows)


def _speed(bench: Bench) -> str:
    given = {"files": encounters(bench.rows(20_000_000)), "sensitive": ATTRIBUTES}
    changes = given | {"method": "compare_models", "baseline": "old"}
    audit, ours = bench.race(
        Entry("audit", "ours:two_models", given | {"method": "audit"}),
        Entry("compare_models", "ours:two_models", changes),
        rounds=5,
        agree=False,
    )
    patients = Entry("with cluster", "ours:two_models", changes | {"cluster": "patient_id"})
    (clustered,) = bench.race(patients, rounds=1, agree=False)
    return (
        f"For two models on 20M synthetic visits and six attributes, `compare_models` took "
        f"{ours.time} and {ours.memory}, which is {times(ours.seconds / audit.seconds)} their "
        f"audit. With `cluster=` and 4M patients it took {clustered.time} and {clustered.memory}."
    )


def _case_mix(bench: Bench) -> str:
    rows, most = [], 1 if bench.quick else None
    sizes = ((80, 80), (200, 2_500), (1_500, 1_500))
    for design, own in [*product(("plain", "weights", "clusters"), sizes)][:most]:
        runs = 20 if bench.quick else 400 if design == "clusters" else 2_000
        found = pl.DataFrame(
            case_mix(own, strata, prevalence, less, design, runs) | {"less": less, "strata": strata}
            for strata, prevalence in ((4, 0.25), (16, 0.05))
            for less in (0.0, 0.08)
        )
        null, real = found.filter(less=0), found.filter(less=0.08, strata=4)
        shares = (
            found["covered"].min(),
            null["found"].max(),
            null["crude"].max(),
            real["found"][0],
        )
        rows.append([design, f"{own[0]:,} and {own[1]:,}", *(f"{s:.1%}" for s in shares)])
    header = ["Case mix", "Patients", "Lowest coverage", "Only case mix: p < 0.05"]
    return table([*header, "The same, crude", "Power: 8 points in each rate"], rows)
