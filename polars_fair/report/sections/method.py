"""How a report was made: enough to repeat it, and nothing about a patient."""

from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version

import polars as pl

from polars_fair.definitions import CELLS, Cell, Metric
from polars_fair.errors import quoted
from polars_fair.report.data import Data
from polars_fair.report.wording import level

_CORRECTIONS = {"holm": "Holm's method", "bh": "the method of Benjamini and Hochberg"}


def method(data: Data, min_count: int | None) -> list[str]:
    """The method, in paragraphs."""
    confidence, correction = data.confidence, _CORRECTIONS[str(data.comparison.options.adjust)]
    reach = "Each holds for its own pair, so among many pairs some will miss the truth."
    if data.comparison.options.simultaneous:
        reach = "The gaps' lower limits are exact ones, widened to hold for all pairs at once."
    paragraphs = [
        "A patient is flagged when the model predicts the outcome. Each group's patients are "
        "counted as flagged with the outcome (tp), flagged without it (fp), not flagged with it "
        "(fn), and not flagged without it (tn). A rate of nobody is undefined, not 0. Groups are "
        "compared only within the same stratum, such as a site, if there are any.",
        f"Intervals are at the {level(confidence)}% level: Wilson's for a rate, and for a gap the "
        "two groups' intervals combined by the MOVER method. " + reach,
        f"A difference is clear when its p-value, a close approximation of Fisher's exact test, "
        f"is below {1 - confidence:.3g} after correcting for the number of comparisons by "
        f"{correction}. So a gap whose interval is above 0 may still not be clear. Calibration "
        "gaps, if any, are corrected separately.",
    ]
    if data.pairs["tolerance"].count():
        paragraphs.append(
            "A gap is beyond the tolerance when its whole interval is, and within it when its "
            "whole interval is. Otherwise the data cannot tell. Whoever ran this audit chose the "
            "tolerance."
        )
    if data.design.weighted or data.design.clustered:
        paragraphs.append("The intervals allow for the sampling weights or repeated patients.")
    if min_count is not None:
        paragraphs.append(
            f"Groups were merged until each of tp, fp, fn, tn and the excluded is 0 or at least "
            f"{min_count}. This protects this report alone: set beside another table of the same "
            "patients, it may give a small count away."
        )
    paragraphs.append(
        "The outcome and the groups are taken as recorded. If the outcome is itself recorded or "
        "reached unequally, as when access to care differs, no figure here will show it."
    )
    return paragraphs


def formula(metric: Metric) -> str:
    """A metric in terms of the four counts."""

    def added(cells: tuple[Cell, ...]) -> str:
        if cells == CELLS:
            return "n"
        return cells[0] if len(cells) == 1 else f"({' + '.join(cells)})"

    return " + ".join(f"|Δ({added(r.numerator)} / {added(r.denominator)})|" for r in metric.parts)


def call(arguments: Mapping[str, object]) -> str:
    """The call that made the report."""
    table = "rows" if "y_true" in arguments else "counts"
    named = {"path": "report.html", **arguments}
    lines = [table, *(f"{name}={_source(value)}" for name, value in named.items())]
    return "polars_fair.write_report(\n" + "".join(f"    {line},\n" for line in lines) + ")"


def _source(value: object) -> str:
    """An argument as code. An array holds a value for each patient, so only its kind is named."""
    if isinstance(value, pl.Expr):
        # A list inside an expression, as in is_in or replace, is often of record numbers.
        if "[[" in (text := str(value)) or "Series" in text:
            return f"<expression on {quoted(dict.fromkeys(value.meta.root_names())) or 'values'}>"
        return text
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_source(k)}: {_source(v)}" for k, v in value.items()) + "}"
    if isinstance(value, tuple):
        return f"({', '.join(map(_source, value))}{',' * (len(value) == 1)})"
    if isinstance(value, list):
        return f"[{', '.join(map(_source, value))}]"
    if getattr(value, "shape", ()):
        return f"<{type(value).__name__}>"
    return repr(value)


def made_with() -> str:
    """When, and with which versions."""
    try:
        ours = version("polars-fair")
    except PackageNotFoundError:
        ours = "(not installed)"
    now = datetime.now(UTC)
    return f"Written on {now:%Y-%m-%d} (UTC) by polars-fair {ours} with Polars {pl.__version__}."
