"""A synthetic extract as a hospital has it: long labels, nulls, concept codes and repeat visits."""

from datetime import date

import numpy as np
import polars as pl

from bench.harness import WORK, progress

RACES = (
    "White",
    "Black or African American",
    "Asian",
    "American Indian or Alaska Native",
    "Native Hawaiian or Other Pacific Islander",
    "Two or more races",
    "Some other race",
)
LANGUAGES = (
    *("English", "Spanish", "Chinese (Mandarin)", "Vietnamese", "Tagalog", "Arabic"),
    *("Haitian Creole", "Russian", "Korean", "Portuguese", "American Sign Language", "Somali"),
)
LABELS = {
    "sex": ("Female", "Male"),
    "race": RACES,
    "ethnicity": ("Not Hispanic or Latino", "Hispanic or Latino", "Declined to answer"),
    "age_band": ("45 to 64 years", "65 to 79 years", "18 to 44 years", "80 or older", "Under 18"),
    "language": LANGUAGES,
    "insurance": (
        "Commercial",
        "Medicare",
        "Medicaid managed care",
        "Self-pay",
        "Veterans Affairs",
    ),
}
ATTRIBUTES = list(LABELS)
CODES = [f"{name}_concept_id" for name in LABELS]
_WITH_NULLS = ("race", "language")
_VISITS_EACH = 5
_MONTHS = 36


def encounters(rows: int, sites: int = 20) -> list[str]:
    """One Parquet file, in month order with the patients shuffled.

    Level k of an attribute has a frequency proportional to 1/k, and is fixed for a patient, as are
    `weight` and `postcode`, which has 1,000 levels. `risk` is calibrated, and correlated within a
    patient. Each attribute has an Int64 twin of concept codes.
    """
    path = WORK / f"encounters-{rows}-{sites}.parquet"
    if not path.exists():
        progress(f"Generating {rows:,} synthetic visits")
        WORK.mkdir(parents=True, exist_ok=True)
        random = np.random.default_rng(0)
        patients = _patients(rows // _VISITS_EACH, random)
        months = (_month(m, rows, sites, patients, random) for m in range(_MONTHS))
        visits = pl.concat(months).lazy().with_columns(pl.selectors.enum().cast(pl.String))
        visits.sink_parquet(partial := path.with_suffix(".partial"))
        partial.rename(path)
    return [str(path)]


def _drawn(name: str, labels: list[str], picks: np.ndarray) -> pl.Series:
    return pl.Series(name, labels, pl.Enum(labels)).gather(picks)


def _patients(count: int, random: np.random.Generator) -> pl.DataFrame:
    columns = {
        "patient_id": 10_000_000 + 7 * random.permutation(count),
        "weight": random.lognormal(0, 0.5, count),
        "frailty": random.normal(0, 0.8, count),
        "postcode": _drawn("", [f"{k:05}" for k in range(1_000)], random.integers(0, 1_000, count)),
    }
    for (name, labels), code in zip(LABELS.items(), CODES, strict=True):
        shares = 1 / np.arange(1, len(labels) + 1)
        picks = random.choice(len(labels), count, p=shares / shares.sum())
        concepts = random.integers(8_000, 46_000_000, len(labels))
        absent = np.flatnonzero(random.random(count) < 0.05 * (name in _WITH_NULLS))
        columns[name] = _drawn(name, list(labels), picks).scatter(absent, None)
        columns[code] = pl.Series(concepts[picks]).scatter(absent, None)
    return pl.DataFrame(columns)


def _month(
    month: int, rows: int, sites: int, patients: pl.DataFrame, random: np.random.Generator
) -> pl.DataFrame:
    size = rows * (month + 1) // _MONTHS - rows * month // _MONTHS
    visits = patients[random.integers(0, patients.height, size)]
    risk = 1 / (1 + np.exp(2 - visits["frailty"].to_numpy() - random.normal(0, 0.8, size)))
    names = [f"St Elsewhere Hospital, site {k}" for k in range(sites)]
    return visits.drop("frailty").with_columns(
        _drawn("site", names, random.integers(0, sites, size)),
        month=date(2022 + month // 12, 1 + month % 12, 1),
        risk=risk,
        outcome=(random.random(size) < risk).astype(np.int64),
    )
