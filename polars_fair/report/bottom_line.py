"""The verdict of `check` in words, and how many patients would settle what it leaves open."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from polars_fair.display import tidy
from polars_fair.formats.numbers import interval
from polars_fair.formats.text import Row
from polars_fair.formats.verdicts import BOUND, FAIL, INCONCLUSIVE, PASS, SAMPLE_MULTIPLE
from polars_fair.metrics import GAP_TITLES, METRICS, rate_named
from polars_fair.report import wording
from polars_fair.report.options import ReportOptions
from polars_fair.report.sections.changes import TimeResults
from polars_fair.report.selection import by_series
from polars_fair.report.standings import fails_for_exclusion
from polars_fair.report.tables import ReportTables
from polars_fair.report.wording import between, capital, counted, level, listed, percent, points

_MOST_MODELS = 3


@dataclass(frozen=True)
class Seen:
    """What the tests of differences gave.

    Attributes:
        compared: Whether any could be made.
        findings: Whether there is a finding.
        apart: Whether a difference is clear in the scores, or at the same mix of patients.
    """

    compared: bool
    findings: bool
    apart: bool


def bottom_line(
    tables: ReportTables,
    seen: Seen,
    over_time: TimeResults | None,
    options: ReportOptions,
) -> tuple[str, str]:
    """Two or three sentences, and the CSS class that goes with them."""
    (verdict, *rest), tone = _on_all_periods(tables, seen, options)
    if over_time is None:
        return " ".join([verdict, *rest]), tone
    if tables.checks is not None and tables.checks.height:
        verdict = f"Over all periods together, {verdict[0].lower()}{verdict[1:]}"
    # News of a period takes the place of the closing sentence, unless only that tells of a harm.
    kept = rest if seen.findings and not options.has_limits else rest[:-1]
    if tone == "beyond":
        return " ".join([verdict, *rest]), tone
    if over_time.failures:
        return " ".join([verdict, *kept, over_time.failures]), "beyond"
    if over_time.alarmed:
        lately = "The latest period raises an alarm, as set out below."
        return " ".join([verdict, *kept, lately]), "open"
    return " ".join([verdict, *rest]), tone


def _on_all_periods(
    tables: ReportTables, seen: Seen, options: ReportOptions
) -> tuple[list[str], str]:
    """The verdict on each model, then a closing sentence; and their CSS class."""
    if (checks := tables.checks) is None or checks.is_empty():
        reason = "Nothing could be checked" if options.has_limits else "No tolerance was given"
        found = "No comparison could be made."
        if seen.findings:
            found = "Some groups are clearly served worse than others, as set out below."
        elif seen.apart:
            found = "A further test shows a clear difference between groups, as set out below."
        elif seen.compared:
            found = "No difference between groups is clear, which does not show that there is none."
        return [f"{reason}, so there is no verdict.", found], "open"
    said = [
        _verdict(who, rows, options)
        for who, rows in by_series(_in_order(checks, tables), _MOST_MODELS)
    ]
    if (failed := checks.filter(verdict=FAIL)).height:
        beyond = failed.filter(~fails_for_exclusion(options))
        if beyond.is_empty():
            return [*said, "The groups that lost too many records are named below."], "beyond"
        return [*said, _clearest(beyond.row(0, named=True), options)], "beyond"
    if not (checks["verdict"] == PASS).all():
        return [*said, "The reasons, and what would settle it, are below."], "open"
    closing = "That holds for these limits, groups and patients only."
    if seen.findings or seen.apart:
        closing = "Some differences are still clear, as set out below."
    return [*said, closing], "small"


def _in_order(checks: pl.DataFrame, tables: ReportTables) -> pl.DataFrame:
    series = pl.Enum(tidy.distinct(tables.groups["series"]))
    return checks.sort(pl.col("series").cast(series), maintain_order=True)


def _verdict(who: str, checks: pl.DataFrame, options: ReportOptions) -> str:
    failed, passed = ((checks["verdict"] == verdict).sum() for verdict in (FAIL, PASS))
    total = counted(checks.height, "check")
    limits = listed(_limits(checks, options, with_metrics=True))
    several = checks["series"].n_unique() > 1
    meets, does_not = ("meet", "do not all meet") if several else ("meets", "does not meet")
    if failed:
        beyond = checks.filter(~fails_for_exclusion(options), verdict=FAIL)
        named = _limits(beyond, options)
        if beyond.height < failed:
            named.append("the limit on excluded records")
        limits = listed(named)
        by_evidence = options.verdict_confidence is not None and beyond.height == failed
        clearly = "clearly " if by_evidence else ""
        fail = "fails" if failed == 1 else "fail"
        return f"{capital(who)} {does_not} {limits}: {failed:,} of {total} {clearly}{fail}."
    if passed < checks.height:
        return (
            f"It cannot be told whether {who} {meets} {limits}: nothing fails, but "
            f"{checks.height - passed:,} of {total} cannot be settled."
        )
    return (
        f"{capital(who)} {meets} {limits} in {f'all {total}' if passed > 1 else 'its one check'}."
    )


def _limits(
    checks: pl.DataFrame, options: ReportOptions, *, with_metrics: bool = False
) -> list[str]:
    """Such as "the tolerance of 10 points". `with_metrics` adds those, if only some are checked."""
    gaps = checks.filter(pl.col(BOUND).is_null())
    tolerances, checked = gaps["tolerance"].unique().sort(), {*gaps["metric"]}
    named = (
        [f"the tolerance of {listed([*map(level, tolerances)])} points"] if len(tolerances) else []
    )
    if named and with_metrics and any(m.default and m.name not in checked for m in METRICS):
        named[0] += f" for {listed([m.title.lower() for m in METRICS if m.name in checked])}"
    if named and options.comparison.mix:
        named[0] += f" at the same mix of {listed(options.comparison.mix)}"
    return [*named, *(["the limits for each group"] if checks[BOUND].count() else [])]


def _clearest(row: Row, options: ReportOptions) -> str:
    whose = f" for {wording.model(row)}" if row["series"] else ""
    if row[BOUND] is None:
        where = between({**row, "against_rest": options.comparison.pairing.mode == "rest"})
        said = f"The clearest failure is in {GAP_TITLES[row['metric']].lower()}{whose}, {where}"
        value = "" if row["value"] is None else f"{points(row['value'])} points"
        limit = ""
    else:
        title = rate_named(row["metric"], "metrics").plain_title.lower()
        group = (
            f"{tidy.joined(row['attribute'], row['stratum'])} “{wording.shortened(row['first'])}”"
        )
        said, value = (
            f"The clearest failure is in {title}{whose}, in {group}",
            percent(row["value"]),
        )
        limit = f", against {row[BOUND].replace('_', ' ')} {level(row['tolerance'])}%"
    if row["value"] is None:
        return f"{said}."
    ends = interval(row["low"], row["high"], points)
    return f"{said}: {value}{f' ({ends})' if ends else ''}{limit}."


def patients_needed(tables: ReportTables) -> Iterator[str]:
    """A sentence on how many patients would settle the inconclusive checks."""
    if (
        tables.checks is None
        or (unsettled := tables.checks.filter(verdict=INCONCLUSIVE)).is_empty()
    ):
        return
    multiples, whole = unsettled[SAMPLE_MULTIPLE].drop_nulls().sort(), tables.overall["n"].max()

    def size(multiple: float) -> str:
        total = (
            f" (about {wording.about(multiple * whole)} in all)" if isinstance(whole, int) else ""
        )
        return f"{multiple:g} times as many {tables.unit}s{total}"

    opening = f"{counted(unsettled.height, 'check is', 'checks are')} inconclusive."
    if multiples.is_empty():
        yield f"{opening} No number of patients can be given that is likely to settle any."
        return
    middle = multiples[(len(multiples) - 1) // 2]
    settled = (multiples <= middle).sum()
    said = f"{opening} With {size(middle)}, {settled:,} would probably be settled"
    if multiples[-1] > middle:
        said += f", and with {multiples[-1]:g} times, {len(multiples):,}"
    others = unsettled.height - len(multiples)
    yield f"{said}." + (f" For the other {others:,}, no number can be given." if others else "")
