"""How a report was made: enough to repeat it, and nothing about a patient."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version

import polars as pl

from polars_fair.errors import quoted
from polars_fair.metrics import CELLS, Cell, Metric
from polars_fair.report.options import ReportOptions
from polars_fair.report.tables import ReportTables
from polars_fair.report.wording import level

_CORRECTIONS = {"holm": "Holm's method", "bh": "the method of Benjamini and Hochberg"}


def guarantee(options: ReportOptions) -> str:
    """A sentence on how likely the findings are to be due to chance."""
    alpha = level(round(1 - options.confidence, 12))
    if options.comparison.options.adjust == "bh":
        return f"On average, at most {alpha}% of clear differences are due to chance alone."
    return f"The chance that any finding is due to chance alone is at most {alpha}%."


def method(tables: ReportTables, options: ReportOptions, *, searched: bool) -> list[str]:
    """The method, in paragraphs."""
    comparing = options.comparison.options
    reach = "Each holds for its own pair, so among many pairs some will miss the truth."
    if comparing.simultaneous:
        reach = "The gaps' lower limits are exact ones, widened to hold for all pairs at once."
    paragraphs = [
        "A patient is flagged when the model predicts the outcome, and counted as flagged with the "
        "outcome (tp), flagged without it (fp), not flagged with it (fn) or not flagged without it "
        "(tn). A rate of nobody is undefined, not 0. Groups are compared only within a stratum, "
        f"such as a site, if there are any. Intervals are at the {level(options.confidence)}% "
        "level: Wilson's for a rate, and for a gap both groups' intervals combined by MOVER. "
        f"{reach}",
        "Each rate of each pair has a p-value, a close approximation of Fisher's exact test. A "
        f"difference is clear when that is below {tables.alpha:.3g} after "
        f"{_CORRECTIONS[str(comparing.adjust)]} has allowed for them all. "
        "Gaps in AUROC and in calibration are corrected "
        "apart. The findings are clear differences: missed cases first, then false alarms, then "
        "the rest. Within those, they are in order of how much worse a group is served and how "
        "many patients it has, with at most two for one group. The people in a finding are the "
        "difference times the count of the group named first. AUROC comes from fine bins of the "
        "score.",
    ]
    if searched:
        paragraphs.append(
            "Every combination of up to three attributes was also compared with everyone else, in "
            "missed cases and false alarms. That search and the pairs each have half of the "
            "chance of a false finding."
        )
    if tables.pairs["tolerance"].count():
        paragraphs.append(_verdicts(options))
    if tables.design.weighted or tables.design.clustered:
        paragraphs.append("The intervals allow for the sampling weights or repeated patients.")
    if options.protected:
        paragraphs.append(
            f"No count from 1 to {options.min_count - 1} is shown, nor those from which one "
            "follows by subtraction: within an attribute, across strata or thresholds, or between "
            "an intersection and its parts. A large group that is hidden for that reason may be "
            "described as “about”, from the total of all the hidden ones. Tests and verdicts use "
            "every group as it is. Some routes to a small count remain. If one model flags "
            "everyone that another does, subtracting their counts gives the patients between them. "
            "If two attributes overlap, as age and age band do, one's groups can be subtracted "
            "from the other's. A count of 0, a clear difference and the totals each narrow down "
            "what is hidden. And this report can be subtracted from another on the same patients, "
            "at another threshold or date."
        )
    paragraphs.append(
        "The outcome and the groups are taken as recorded. If the outcome is itself recorded or "
        "reached unequally, as when access to care differs, no figure here will show it."
    )
    return paragraphs


def _verdicts(options: ReportOptions) -> str:
    rule = "A gap is beyond the tolerance or within it by its value alone, so chance can decide."
    if options.verdict_confidence is not None:
        alpha = level(round(1 - options.verdict_confidence, 12))
        rule = (
            "A gap is beyond the tolerance when its whole interval is, and within it when its "
            "whole interval is. Otherwise the data cannot tell. These lower limits are widened, so "
            f"that the chance of any false “beyond” is at most {alpha}%."
        )
    return (
        f"{rule} No gap is within it if the model does no better than chance, or if many of a "
        "group's records were excluded. Whoever ran this audit chose the tolerance."
    )


def formula(metric: Metric) -> str:
    """A metric in terms of the four counts."""

    def added(cells: tuple[Cell, ...]) -> str:
        if cells == CELLS:
            return "n"
        return cells[0] if len(cells) == 1 else f"({' + '.join(cells)})"

    return " + ".join(f"|Δ({added(r.numerator)} / {added(r.denominator)})|" for r in metric.parts)


def call(arguments: Mapping[str, object], settings: Sequence[str]) -> str:
    """The call that made the report, as code, below a comment for each other setting."""
    table = "rows" if "y_true" in arguments else "counts"
    named = {"path": "report.html", **arguments}
    lines = [table, *(f"{name}={_source(value)}" for name, value in named.items())]
    before = "".join(f"# {line}\n" for line in settings)
    return (
        f"{before}polars_fair.write_report(\n" + "".join(f"    {line},\n" for line in lines) + ")"
    )


def _source(value: object) -> str:
    """An argument as code. An array holds a value for each patient, so only its kind is named."""
    if isinstance(value, pl.Expr):
        # Any constant in an expression may be a patient's id.
        if value.meta.is_column():
            return repr(value.meta.output_name())
        return f"<expression on {quoted(dict.fromkeys(value.meta.root_names())) or 'values'}>"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_source(k)}: {_source(v)}" for k, v in value.items()) + "}"
    if isinstance(value, tuple):
        comma = "," if len(value) == 1 else ""
        return f"({', '.join(map(_source, value))}{comma})"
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
