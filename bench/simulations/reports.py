"""How often a report has a finding, on cohorts with and without a gap."""

import numpy as np
import polars as pl

from polars_fair.report.findings import find
from polars_fair.report.inputs import from_rows, resolve_rows
from polars_fair.report.options import resolve_report_options
from polars_fair.report.tables import gather

RACES = {"A": 5_000, "B": 2_000, "C": 900, "D": 400, "E": 150, "F": 60, "G": 30, "H": 15, None: 300}
OTHERS = {"sex": 2, "age": 3, "payer": 4, "language": 3}


def cohort(seed: int, missed: float, scale: int = 1) -> pl.DataFrame:
    """The model finds 70% of cases, and in race B `missed` fewer. `scale` multiplies the sizes."""
    random, race = np.random.default_rng(seed), pl.Series([*RACES])
    race = race.gather(np.repeat(np.arange(len(RACES)), scale * np.array([*RACES.values()])))
    y = random.random(len(race)) < 0.06
    chance = np.where(y, 0.7 - missed * race.eq_missing("B").to_numpy(), 0.12)
    groups = {name: random.integers(0, levels, len(race)) for name, levels in OTHERS.items()}
    return pl.DataFrame({"y": y, "p": random.random(len(race)) < chance, "race": race, **groups})


def findings(missed: float, runs: int, scale: int = 1, **options) -> dict[str, float]:
    """The share of reports with `any` finding, and whose `first` is the cases missed in race B."""
    arguments = {"y_true": "y", "y_pred": "p", "sensitive": ["race", "sex", "age"], **options}
    options, first = resolve_report_options(arguments), []
    for seed in range(runs):
        rows = cohort(seed, missed, scale)
        sources = from_rows(resolve_rows(rows, options.counting, options), options)
        first += [
            finding.said for finding in find(sources, gather(sources, options), options)[0][:1]
        ]
    right = sum("missed patients" in said and "“B”" in said for said in first)
    return {"any": len(first) / runs, "first": right / runs}
