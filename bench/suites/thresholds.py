"""Whether chosen thresholds keep their tolerance, how fast they are found, and other libraries'."""

import os
import tempfile
import time
import warnings
from contextlib import suppress
from itertools import product
from pathlib import Path

import polars as pl

import polars_fair
from bench.harness import Bench, Entry, answer_of, progress, table
from bench.simulations.choices import floors, sweep, thresholds

_SIZES = ((500, 500), (6_000, 6_000), (60_000, 2_500), (30_000, 8_000, 4_000, 3_000, 3_000))
_LIMITS = {"equalized_odds": 0.12, "equal_opportunity": 0.07, "independence": 0.03}
_UNEQUAL = {(40_000, 30_000): (0.03, 0.35), (12_000, 12_000, 4_000): (0.04, 0.2, 0.1)}
_PREDICTIVE = list(product(("sufficiency", "predictive_parity"), (0.08, 0.16, 0.32)))
_PEERS = {"fairlearn": "fairlearn", "error-parity": "error_parity", "OxonFair": "oxonfair"}


def run(bench: Bench) -> str:
    parts = [_new_patients(bench), _unequal_prevalence(bench), _floors(bench), _speed()]
    if folder := not bench.quick and os.environ.get("POLARS_FAIR_TEST_DATA"):
        parts += [_beside_peers(pl.read_parquet(Path(folder) / "diabetes.parquet"))]
    elif not bench.quick:
        raise SystemExit("This suite needs the diabetes data in POLARS_FAIR_TEST_DATA.")
    return "\n\n".join(parts)


def _new_patients(bench: Bench) -> str:
    runs, rows = 2 if bench.quick else 300, []
    for sizes, own in [*product(_SIZES, (None, "g"))][: 1 if bench.quick else None]:
        progress(f"  {sizes}")
        found, bare = (
            pl.DataFrame(
                thresholds(sizes, 0.15, *limit, count, per_group=own, confidence=level)
                for limit in _LIMITS.items()
            )
            for level, count in ((0.95, runs), (None, runs // 3 + 1))
        )
        shares = (found["exceeded"].max(), bare["exceeded"].max(), found["solved"].min())
        kept = f"{found['kept'].min():.0%} to {found['kept'].max():.0%}"
        label = ", ".join(f"{size:,}" for size in sizes)
        rows.append([label, "own" if own else "shared", *(f"{s:.1%}" for s in shares), kept])
    header = ["Patients", "Threshold", "True gap beyond the tolerance", "Without the margin"]
    return table([*header, "Solved", "Net benefit kept"], rows)


def _unequal_prevalence(bench: Bench) -> str:
    runs, rows = 2 if bench.quick else 200, []
    for (sizes, shares), own in [*product(_UNEQUAL.items(), ("g", None))][
        : 1 if bench.quick else None
    ]:
        progress(f"  {shares}")
        found = pl.DataFrame(
            thresholds(sizes, shares, *limit, runs, per_group=own) for limit in _PREDICTIVE
        )
        groups = ", ".join(f"{n:,} ({share:.0%})" for n, share in zip(sizes, shares, strict=True))
        solved = f"{found['solved'].min():.0%} to {found['solved'].max():.0%}"
        rows.append([groups, "own" if own else "shared", f"{found['exceeded'].max():.1%}", solved])
    return table(
        ["Patients (outcome)", "Threshold", "True gap beyond the tolerance", "Solved"], rows
    )


def _floors(bench: Bench) -> str:
    runs, rows = 2 if bench.quick else 400, []
    for sizes in _SIZES[: 1 if bench.quick else None]:
        found, bare = (
            floors(sizes, 0.85, count, per_group="g", confidence=level)
            for level, count in ((0.95, runs), (None, runs // 4 + 1))
        )
        shares = (f"{own:.1%}" for own in (found["missed"], bare["missed"], found["solved"]))
        rows.append([", ".join(f"{size:,}" for size in sizes), *shares])
    return table(["Patients", "Any true recall under 0.85", "Without the margin", "Solved"], rows)


def _speed() -> str:
    counts, seconds = sweep((8_000,) * 10, 0.15, 1_000, 0), []
    for tolerance in ({"equalized_odds": 0.12}, 0.2, 0.05):
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore"), suppress(polars_fair.FairnessError):
            counts.fair.choose_thresholds(miss_cost=4, tolerance=tolerance, per_group="g")
        seconds.append(time.perf_counter() - start)
    return (
        "Ten groups by 1,000 thresholds took {:.2f} s for equalized odds, {:.2f} s for all four "
        "metrics, and {:.2f} s to find the nearest value when there was no solution."
    ).format(*seconds)


def _beside_peers(visits: pl.DataFrame) -> str:
    rows = visits.select(
        "score",
        "race",
        y=pl.col("readmitted").cast(pl.Int64),
        train=pl.col("patient_nbr").rank("dense") % 2 == 0,
    )
    two = rows.filter(pl.col("race").is_in(["AfricanAmerican", "Caucasian"]))
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        file = f"{folder}/rows.csv"
        for name, own, tolerance in (("Two largest", two, 0.06), ("All six", rows, 0.1)):
            own = own.with_columns(g=pl.col("race").rank("dense").cast(pl.Int64) - 1)
            own.write_csv(file)
            miss_cost = 1 / own.filter("train")["y"].mean() - 1
            rules = _our_rules(own, miss_cost, tolerance)
            given = {"file": file, "miss_cost": miss_cost, "tolerance": tolerance}
            for peer, target in _PEERS.items():
                result, (flags,) = answer_of(
                    Entry(peer, f"with_remedies:{target}", given, "remedies")
                )
                rules[peer] = pl.Series(flags), result.seconds
            for rule, (flags, seconds) in rules.items():
                judged = [""] * 4 if flags is None else _judged(own, flags, miss_cost)
                lines.append([f"{name}, {tolerance}", rule, *judged, f"{seconds:.2f} s"])
        _, (theirs,) = answer_of(
            Entry("AIF360", "with_remedies:aif360", {"file": file}, "remedies")
        )
    ours = own.select(polars_fair.reweighing(y_true="y", sensitive=pl.col("g") > 0)).to_series()
    header = ["Races, tolerance", "Rule", "Cost: fitted half", "Held out", "Gap: fitted half"]
    distance = (ours - pl.Series(theirs)).abs().max()
    same = f"On the same rows, `reweighing` differs from AIF360's by at most {distance:.2g}."
    return f"{table([*header, 'Held out', 'Time'], lines)}\n\n{same}"


def _our_rules(rows: pl.DataFrame, miss_cost: float, tolerance: float) -> dict[str, tuple]:
    limit, rules = {"tolerance": {"equalized_odds": tolerance}, "per_group": "g"}, {}
    choices = {
        "No constraint, shared": {},
        "Ours": limit,
        "Ours, no margin": limit | {"confidence": None},
    }
    for name, options in choices.items():
        start, grid = time.perf_counter(), [step / 1_000 for step in range(1, 1_000)]
        counts = rows.filter("train").fair.counts(
            y_true="y", y_score="score", threshold=grid, sensitive="g"
        )
        try:
            with warnings.catch_warnings(record=True, action="always") as told:
                chosen = counts.fair.choose_thresholds(miss_cost=miss_cost, **options)
        except polars_fair.FairnessError as error:
            nearest = error.table["nearest"].item()
            rules[f"{name}: refuses below {nearest}"] = None, time.perf_counter() - start
            continue
        flags = rows.select(polars_fair.apply_thresholds(chosen, y_score="score")).to_series()
        rules[name + ", with a warning" * bool(told)] = flags, time.perf_counter() - start
    return rules


def _judged(rows: pl.DataFrame, flags: pl.Series, miss_cost: float) -> list[str]:
    """The cost for 1,000 visits and the worst gap, in each half."""
    counts = rows.fair.counts(y_true="y", y_pred=flags, sensitive="g", by="train")
    cost = (miss_cost * pl.col("fn") + pl.col("fp")).sum() / pl.col("n").sum() * 1_000
    halves = [counts.filter(train=half) for half in (True, False)]
    gaps = (half.fair.compare(metrics="equalized_odds")["equalized_odds"].max() for half in halves)
    return [
        *(f"{half.select(cost).item():.1f}" for half in halves),
        *(f"{gap:.3f}" for gap in gaps),
    ]
