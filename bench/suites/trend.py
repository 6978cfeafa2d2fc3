"""False alarms, power and cost of watching for a change."""

import tempfile
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl

from bench.encounters import LABELS
from bench.harness import Bench, Entry, progress, table
from bench.simulations.trends import Months, alarms

_ONE = {"metrics": "independence"}
_TEN = (50, 50, 80, 150, 300, 300, 800, 1_500, 3_000, 5_000)
_STEADY = {
    "2 of 50": Months((50, 50)),
    "50 and 5,000": Months((50, 5_000)),
    "2 of 5,000": Months((5_000, 5_000)),
    "10 of 50": Months((50,) * 10),
    "10 from 50 to 5,000": Months(_TEN),
    "10 of 5,000": Months((5_000,) * 10),
    "4 from 50 to 5,000; outcome 2%, flags 3%": Months((50, 200, 1_000, 5_000), 0.02, (0.5, 0.02)),
    "2 of 2,000; both swing 10 points, and one triples": Months((2_000, 2_000), season=0.1),
    "100 and 1,000; `weight`": Months((100, 1_000), design="weights"),
    "2 of 300; `cluster`, the same patients every month": Months((300, 300), design="panel"),
}


def run(bench: Bench) -> str:
    return "\n\n".join(part(bench) for part in (_false_alarms, _power, _weakening, _cost))


def _false_alarms(bench: Bench) -> str:
    rows = []
    for name, own in [*_STEADY.items()][: 1 if bench.quick else None]:
        progress(f"  {name}")
        runs = 1 if bench.quick else 190 if own.design == "panel" else 380
        shares = (alarms(own, runs, own.months, **asked)["found"] for asked in (_ONE, {}))
        rows.append([name, *(f"{share:.1%}" for share in shares)])
    return table(
        ["Groups, by patients a month", "Any false alarm: one rate", "All six rates"], rows
    )


def _power(bench: Bench) -> str:
    runs, rows = 1 if bench.quick else 380, []
    for rate in (0.1, 0.2, 0.45)[: 1 if bench.quick else None]:
        own = Months((100, 1_000), rates=(rate, rate), step=0.1)
        found = [alarms(replace(own, start=start), runs, 12, **_ONE) for start in (6, 14)]
        shares = (f["found"] / (1 - f["early"]) for f in found)
        rows.append([f"{rate:.0%} to {rate + 0.1:.0%}", *(f"{share:.1%}" for share in shares)])
    large = Months((5_000, 5_000), step=0.02)
    bare, small, real = (
        alarms(own, runs, min_change=least, **_ONE)["found"]
        for own, least in ((large, 0), (large, 0.05), (replace(large, step=0.08), 0.05))
    )
    header = ["A step in a group of 100, against 1,000", "Found within 12 months: from month 7"]
    return (
        f"{table([*header, 'From month 15'], rows)}\n\nAt 5,000 a month, a 2-point change raised "
        f"an alarm in {bare:.1%} of runs, and in {small:.1%} with `min_change=0.05`. That still "
        f"found an 8-point change in {real:.1%}."
    )


def _weakening(bench: Bench) -> str:
    runs, rows = 1 if bench.quick else 190, []
    for size in (50, 500, 5_000)[: 1 if bench.quick else None]:
        cases = ((0.6, 24), (0.25, 3), (0, 1), (0, 3))
        shares = (
            alarms(Months((size, size), skill=kept), runs, within, **_ONE)["found"]
            for kept, within in cases
        )
        rows.append([f"2 of {size:,}", *(f"{share:.1%}" for share in shares)])
    header = ["Groups", "The model keeps 60% of its tpr - fpr: any alarm", "25%: within 3 months"]
    return table([*header, "None: in the first month", "Within 3"], rows)


def _cost(bench: Bench) -> str:
    months, sites = (8, 2) if bench.quick else (60, 20)
    groups = [(name, label) for name, labels in LABELS.items() for label in (*labels, None)]
    keys = [
        (date(2020 + m // 12, m % 12 + 1, 1), f"Site {site}", *group)
        for m in range(months)
        for site in range(sites)
        for group in groups
    ]
    cells = np.random.default_rng(0).poisson([20, 30, 10, 140], (len(keys), 4))
    counts = pl.DataFrame(keys, ["month", "site", "attribute", "group"], orient="row").with_columns(
        **dict(zip(("tp", "fp", "fn", "tn"), cells.T, strict=True)), n=cells.sum(1), excluded=0
    )
    with tempfile.TemporaryDirectory() as folder:
        counts.write_parquet(file := f"{folder}/counts.parquet")
        (result,) = bench.race(Entry("trend", "ours:trend", {"file": file}), agree=False)
    rows = sum(len(own) * (len(own) + 1) // 2 for own in LABELS.values()) * 6 * months * sites
    return (
        f"{months} months, {sites} sites and every pair of six attributes, which is {rows:,} rows, "
        f"took {result.time} and {result.memory}."
    )
