"""The default gate, one call for each run, by each route to a verdict."""

import contextlib
import io
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist

import numpy as np
import polars as pl

import polars_fair
from polars_fair.cli.main import main
from polars_fair.formats.stored import recognise
from polars_fair.report.inputs import from_stored
from polars_fair.report.options import resolve_report_options
from polars_fair.report.tables import gather

TOLERANCE = 0.1
_CELLS = ("tp", "fp", "fn", "tn")
_EXIT_CODES = {0: "pass", 1: "fail", 3: "neither"}


@dataclass(frozen=True)
class Cohort:
    """The model flags 70% of cases and 20% of the others, but `missed` fewer in group `worse`.

    With `others`, that many groups from there on are served as badly.
    """

    sizes: tuple[int, ...]
    prevalence: float = 0.17
    missed: float = 0.0
    worse: int = 2
    others: int = 0


def samples(cohort: Cohort, runs: int) -> Iterator[pl.DataFrame]:
    """A counts table for each run."""
    groups, ill = np.arange(len(cohort.sizes)), cohort.prevalence
    worse = (groups >= cohort.worse) & (groups <= cohort.worse + cohort.others)
    tpr, fpr = 0.7 - cohort.missed * worse, np.full(len(groups), 0.2)
    chances = np.column_stack([ill * tpr, (1 - ill) * fpr, ill * (1 - tpr), (1 - ill) * (1 - fpr)])
    for cells in np.random.default_rng(31).multinomial(cohort.sizes, chances, (runs, len(groups))):
        keys = {"attribute": "g", "group": groups.astype(str), "n": cohort.sizes}
        yield pl.DataFrame(keys | dict(zip(_CELLS, cells.T, strict=True)) | {"excluded": 0})


def _outcome(verdicts: pl.Series) -> str:
    found = set(verdicts)
    return "fail" if "fail" in found else "pass" if found == {"pass"} else "neither"


def _from_counts(counts: pl.DataFrame, metrics: list[str] | None) -> str:
    return _outcome(counts.fair.check(tolerance=TOLERANCE, metrics=metrics)["verdict"])


def _from_a_comparison(counts: pl.DataFrame, metrics: list[str] | None) -> str:
    compared = counts.fair.compare(metrics=metrics, confidence=0.95)
    return _outcome(compared.fair.check(tolerance=TOLERANCE)["verdict"])


def _from_the_command(counts: pl.DataFrame, metrics: list[str] | None) -> str:
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        counts.write_parquet(file := Path(folder, "counts.parquet"))
        words = ["check", "--counts", file, "--tolerance", TOLERANCE, "-o", Path(folder, "v.csv")]
        return _EXIT_CODES[main([*map(str, words), *(["--metrics", *metrics] if metrics else [])])]


def _in_the_report(counts: pl.DataFrame, metrics: list[str] | None) -> str:
    options = resolve_report_options({"tolerance": TOLERANCE, "metrics": metrics})
    return _outcome(gather(from_stored(recognise(counts), options), options).pairs["verdict"])


def _by_value(counts: pl.DataFrame, metrics: list[str] | None) -> str:
    checked = counts.fair.check(tolerance=TOLERANCE, metrics=metrics, confidence=None)
    return _outcome(checked["verdict"])


def _by_limits(*, simultaneous: bool) -> Callable[[pl.DataFrame, list[str] | None], str]:
    def decide(counts: pl.DataFrame, metrics: list[str] | None) -> str:
        compared = counts.fair.compare(metrics=metrics, confidence=0.95, simultaneous=simultaneous)
        limits = compared.select(pl.exclude("^gate_.*$"))
        beyond = pl.any_horizontal(pl.col("^.*_low$") > TOLERANCE).any()
        return "fail" if limits.select(beyond).item() else "neither"

    return decide


ROUTES = {
    "counts": _from_counts,
    "a comparison": _from_a_comparison,
    "the command": _from_the_command,
    "the report": _in_the_report,
    "values": _by_value,
    "plain limits": _by_limits(simultaneous=False),
    "simultaneous limits": _by_limits(simultaneous=True),
}


def gate(
    cohort: Cohort, runs: int, route: str = "counts", metrics: list[str] | None = None
) -> dict[str, float]:
    """The shares of runs in which any row `failed`, and in which all `passed`."""
    outcomes = [ROUTES[route](counts, metrics) for counts in samples(cohort, runs)]
    return {"failed": outcomes.count("fail") / runs, "passed": outcomes.count("pass") / runs}


def stopped(auroc: float, events: int, prevalence: float, flagged: float, runs: int) -> dict:
    """How often the rule on useless models finds one `undefined`, and how often it lets it `pass`.

    Scores are normal with equal spread, and the threshold flags that share of all patients.
    """
    normal, others = NormalDist(), round(events / prevalence) - events
    apart, cuts = normal.inv_cdf(auroc) * 2**0.5, np.linspace(-4, 5, 9_001)
    tprs, fprs = (np.array([normal.cdf(mean - cut) for cut in cuts]) for mean in (apart, 0))
    at = np.abs(prevalence * tprs + (1 - prevalence) * fprs - flagged).argmin()
    random = np.random.default_rng(32)
    tp, fp = (
        random.binomial(events // 2, tprs[at], 2 * runs),
        random.binomial(others // 2, fprs[at], 2 * runs),
    )
    model, group = np.divmod(np.arange(2 * runs), 2)
    counts = pl.DataFrame(
        {"model": model.astype(str), "attribute": "g", "group": group.astype(str)}
        | {"n": events // 2 + others // 2, "tp": tp, "fp": fp}
        | {"fn": events // 2 - tp, "tn": others // 2 - fp, "excluded": 0}
    )
    # No gap comes near this tolerance, so only the rule decides.
    verdicts = counts.fair.check(tolerance={"independence": 0.9})["verdict"]
    return {own: (verdicts == own).mean() for own in ("undefined", "pass")}


def weak_site(sites: int, events: int, shuffled: int, runs: int) -> float:
    """How often any site is stopped, when the scores of the first `shuffled` tell nothing."""
    random, found = np.random.default_rng(33), 0
    site, group = np.divmod(np.arange(2 * sites), 2)
    cases, others = events // 2, 5 * events // 2
    for _ in range(runs):
        tp = random.binomial(cases, np.where(site < shuffled, 0.28, 0.7))
        fp = random.binomial(others, np.where(site < shuffled, 0.28, 0.2))
        counts = pl.DataFrame(
            {"site": site, "attribute": "g", "group": group.astype(str), "n": cases + others}
            | {"tp": tp, "fp": fp, "fn": cases - tp, "tn": others - fp, "excluded": 0}
        )
        verdicts = polars_fair.check(counts, tolerance={"independence": 0.9})["verdict"]
        found += (verdicts == "undefined").any()
    return found / runs
