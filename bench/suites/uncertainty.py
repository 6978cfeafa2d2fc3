"""False findings, power and coverage, for every p-value, interval and verdict."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl

import polars_fair
from bench.harness import Bench, progress, table
from bench.simulations import audits, scores
from bench.simulations.pairs import DESIGNS, GAPS, Scenario, few_clusters, outcomes

SIZES = ((25, 25), (40, 20_000), (250, 250), (250, 5_000), (20_000, 20_000))
PREVALENCES = (0.03, 0.12, 0.4)


def run(bench: Bench) -> str:
    parts = {
        "Two groups": _two_groups,
        "Few, large clusters": _few_clusters,
        "Findings among intersections": _findings,
        "The worst of every pair": _worst,
        "Calibration": _calibration,
        "AUROC": _auroc,
        "Beside a bootstrap": _beside_the_bootstrap,
    }
    sections = []
    for title, part in parts.items():
        progress(f"  {title}")
        sections.append(f"#### {title}\n\n{part(bench)}")
    return "\n\n".join(sections)


def _percent(*shares: float) -> list[str]:
    return [f"{share:.2%}" if 0 < share < 0.01 else f"{share:.1%}" for share in shares]


def _sizes(sizes: tuple[int, int]) -> str:
    return f"{sizes[0]:,} and {sizes[1]:,}"


def _some(bench: Bench, settings: Iterable) -> list:
    return list(settings)[: 1 if bench.quick else None]


def _two_groups(bench: Bench) -> str:
    runs, intervals, tests = 200 if bench.quick else 10_000, [], []
    for design, sizes in _some(bench, [*product(DESIGNS, SIZES), ("heavy", (250, 250))]):
        found = pl.concat(
            outcomes(Scenario(design, sizes, prevalence, gap), runs).with_columns(
                prevalence=prevalence, gap=pl.lit(gap)
            )
            for prevalence, gap in product(PREVALENCES, GAPS)
        )
        kinds = ("metric", "rate", "difference", "ratio")
        lowest = (found.filter(kind=kind)["covered"].min() for kind in kinds)
        typical = found.filter(name="equalized_odds", prevalence=PREVALENCES[1])
        small, large = (typical.filter(gap=gap).row(0, named=True) for gap in ("small", "large"))
        width = "{width:.3f} ({spread:.3f})".format(**small)
        intervals.append([design, _sizes(sizes), *_percent(*lowest), width])
        null, real = found.filter(gap="none"), found.filter(pl.col("gap") != "none")
        errors = (null["found"], null["found_far"], found["too_high"], real["too_low"])
        shares = _percent(*(own.max() for own in errors), small["found"], large["found"])
        tests.append([design, _sizes(sizes), *shares])
    keys = ["Design", "Patients"]
    covered = ["Lowest coverage: metrics", "Rates", "Differences", "Ratios", "Width (spread)"]
    wrong = ["No gap: p < 0.05", "p < 0.001", "`_low` above the truth", "`_high` below it"]
    power = ["Power: small gap", "Large gap"]
    return f"{table(keys + covered, intervals)}\n\n{table(keys + wrong + power, tests)}"


def _few_clusters(bench: Bench) -> str:
    runs, rows = 200 if bench.quick else 5_000, []
    for clusters in _some(bench, (5, 8, 15, 30)):
        settings = product((0.1, 0.35), (0.002, 0.02))
        found = pl.DataFrame([few_clusters(clusters, *own, runs) for own in settings])
        width = f"{found['width'].min():.2f} to {found['width'].max():.2f}"
        sizes = _percent(found["found"].max(), found["found_far"].max())
        rows.append([clusters, *_percent(found["covered"].min()), width, *sizes])
    header = ["Clusters in a group", "Lowest coverage of a rate", "Width over the ideal"]
    return table([*header, "No gap: p < 0.05", "p < 0.001"], rows)


def _findings(bench: Bench) -> str:
    runs, rows = 3 if bench.quick else 500, []
    for adjust in _some(bench, ("holm", "bh")):
        shares = (audits.findings(adjust, excess, runs) for excess in (0, 0.03, 0.05))
        rows.append([f"`{adjust}`", *_percent(*shares)])
    return table(["`adjust`", "No gap: any finding", "Power: 3 points", "5 points"], rows)


def _worst(bench: Bench) -> str:
    runs, rows = 3 if bench.quick else 500, []
    for cohort, simultaneous in _some(bench, product(audits.COHORTS, (True, False))):
        found = [
            audits.worst(cohort, excess, runs, simultaneous=simultaneous) for excess in (0, 0.12)
        ]
        errors = (max(own[name] for own in found) for name in ("any_overstated", "overstated"))
        rows.append([cohort, simultaneous, *_percent(*errors, found[1]["found"])])
    header = ["Groups", "`simultaneous`", "Any `_low` above the largest true gap"]
    return table([*header, "That of `worst`", "It is above 0 at 12 points"], rows)


def _calibration(bench: Bench) -> str:
    runs, rows = 10 if bench.quick else 2_000, []
    everyone = ((30, 30), (100, 100), (300, 300), (40, 3_000), (3_000, 3_000), (30_000, 30_000))
    for mix, sizes in _some(bench, product(scores.MIXES, everyone)):
        same = scores.Curves(mix)
        shared = (same, replace(same, offset=-0.7), replace(same, offset=-0.5, slope=0.7))
        planted = (replace(same, shift=0.3), replace(same, shift=0.6), replace(same, tilt=0.5))
        own = min(runs, 30_000_000 // sum(sizes))
        null = pl.DataFrame([scores.calibration(curves, sizes, own) for curves in shared])
        found = [scores.calibration(curves, sizes, own) for curves in planted]
        errors = (null[name].max() for name in ("found", "found_far", "failed"))
        gate = (null["passed"].min(), found[1]["passed"], found[1]["failed"])
        rows.append([mix, _sizes(sizes), *_percent(*errors, *(f["found"] for f in found), *gate)])
    header = ["Outcome", "Patients", "One curve: p < 0.05", "p < 0.001", "Fails"]
    header += ["Power: shift 0.3", "Shift 0.6", "Tilt", "Passes: one curve", "Shift 0.6"]
    gaps = (scores.true_gap(scores.Curves(mix, shift=0.6)) for mix in scores.MIXES)
    truth = (
        "A shift of 0.6 is a true gap of {:.3f} with the common outcome, and {:.3f} with the rare."
    )
    return f"{table([*header, 'Fails: shift 0.6'], rows)}\n\n{truth.format(*gaps)}"


def _auroc(bench: Bench) -> str:
    runs, rows = 50 if bench.quick else 4_000, []
    for events, others in _some(bench, ((5, 500), (8, 30), (12, 1_000), (30, 1_000), (300, 1_000))):
        settings = product((0.55, 0.72, 0.9), (0.6, 1, 1.7))
        found = pl.DataFrame([scores.auroc(events, others, *own, runs) for own in settings])
        covered = _percent(found["covered"].min(), found["covered"].median())
        rows.append([events, f"{others:,}", *covered, f"{found['width'].median():.3f}"])
    return table(["Events", "Others", "Lowest coverage", "Median coverage", "Median width"], rows)


def _beside_the_bootstrap(bench: Bench) -> str:
    from fairlearn.metrics import MetricFrame, selection_rate

    runs, resamples = (2, 10) if bench.quick else (100, 100)
    random, rows = np.random.default_rng(3), []
    for sizes, gap in (((300, 300), 0.0), ((30, 3_000), 0.02), ((300, 300), 0.15)):
        group = np.repeat(["a", "b"], sizes)
        ours, theirs = [], []
        for seed in range(runs):
            flag = random.random(group.size) < 0.2 + gap * (group == "b")
            result = polars_fair.independence(
                pl.DataFrame({"p": flag, "g": group}),
                y_true="p",
                y_pred="p",
                sensitive="g",
                confidence=0.95,
            )
            ours.append(result.select("independence_low", "independence_high").row(0))
            resampled = MetricFrame(
                metrics=selection_rate,
                y_true=flag,
                y_pred=flag,
                sensitive_features=group,
                n_boot=resamples,
                ci_quantiles=[0.025, 0.975],
                random_state=seed,
            )
            theirs.append(resampled.difference_ci())
        row = [_sizes(sizes), gap]
        for low, high in (np.array(ours).T, np.array(theirs).T):
            row += [f"{np.mean((low <= gap) & (gap <= high)):.0%}", f"{np.median(high - low):.3f}"]
        rows.append(row)
    header = ["Patients", "True independence gap", "Our coverage", "Our width"]
    return table([*header, "fairlearn bootstrap coverage", "Its width"], rows)
