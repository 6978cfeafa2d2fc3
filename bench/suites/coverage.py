"""How often nominal 95% intervals hold the true gap, beside a percentile bootstrap."""

from itertools import product

import numpy as np
import polars as pl

import polars_fair
from bench.harness import Bench, against, progress, table
from bench.simulation import DESIGNS, GAPS, Scenario, coverage

PAGE = "uncertainty.md"
SIZES = ((30, 30), (30, 30_000), (300, 300), (300, 3_000), (30_000, 30_000))
PREVALENCES = (0.02, 0.17, 0.5)


def run(bench: Bench) -> str:
    runs = 200 if bench.quick else 10_000
    rows, lowest = [], 1.0
    for design, sizes in product(DESIGNS, SIZES[:1] if bench.quick else SIZES):
        progress(f"  {design}, {sizes[0]:,} and {sizes[1]:,} patients")
        settings = [(0.17, "small")] if bench.quick else product(PREVALENCES, GAPS)
        found = {own: coverage(Scenario(design, sizes, *own), runs) for own in settings}
        covered = pl.concat(found.values())["covered"].to_numpy()
        typical = found[0.17, "small"].rows_by_key("metric", named=True, unique=True)
        widths = (
            "{width:.3f} ({spread:.3f})".format(**typical[name])
            for name in ("independence", "equalized_odds")
        )
        shares = (f"{share:.1%}" for share in (covered.min(), np.median(covered)))
        rows.append([design, f"{sizes[0]:,} and {sizes[1]:,}", *shares, *widths])
        lowest = min(lowest, covered.min())
    header = ["Design", "Patients", "Lowest coverage", "Median coverage"]
    header += ["Width, independence", "Width, equalized odds"]
    verdict = against(f"The lowest of all is {lowest:.1%}. At least 93%", lowest >= 0.93)
    return f"{table(header, rows)}\n\n{verdict}.\n\n{_beside_the_bootstrap(bench)}"


def _beside_the_bootstrap(bench: Bench) -> str:
    from fairlearn.metrics import MetricFrame, selection_rate

    runs, resamples = (2, 10) if bench.quick else (100, 100)
    random, rows = np.random.default_rng(3), []
    for sizes, gap in (((300, 300), 0.0), ((30, 3_000), 0.02), ((300, 300), 0.15)):
        progress(f"  bootstrap, {sizes[0]:,} and {sizes[1]:,} patients")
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
        row = [f"{sizes[0]:,} and {sizes[1]:,}", gap]
        for low, high in (np.array(ours).T, np.array(theirs).T):
            row += [f"{np.mean((low <= gap) & (gap <= high)):.0%}", f"{np.median(high - low):.3f}"]
        rows.append(row)
    header = ["Patients", "True independence gap", "Our coverage", "Our width"]
    return table([*header, "fairlearn bootstrap coverage", "Its width"], rows)
