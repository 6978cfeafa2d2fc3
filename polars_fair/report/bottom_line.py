"""The verdict of `check` in words, and how many patients would settle what it leaves open."""

from collections.abc import Iterator, Sequence

import polars as pl

from polars_fair.display import tidy
from polars_fair.formats.numbers import interval
from polars_fair.formats.text import Row
from polars_fair.formats.verdicts import BOUND, FAIL, INCONCLUSIVE, PASS, SAMPLE_MULTIPLE
from polars_fair.metrics import GAP_TITLES, rate_named
from polars_fair.report import wording
from polars_fair.report.findings import Finding
from polars_fair.report.options import ReportOptions
from polars_fair.report.sections.changes import TimeResults
from polars_fair.report.selection import by_series
from polars_fair.report.tables import ReportTables
from polars_fair.report.tallies import between
from polars_fair.report.wording import capital, counted, level, listed, percent, points

_MOST_MODELS = 3


def bottom_line(
    tables: ReportTables,
    findings: Sequence[Finding],
    compared: int,
    over_time: TimeResults | None,
    options: ReportOptions,
) -> tuple[str, str]:
    """Two or three sentences, and the CSS class that goes with them."""
    (verdict, *rest), tone = _on_all_periods(tables, findings, compared, options)
    if over_time is None:
        return " ".join([verdict, *rest]), tone
    if tables.checks is not None and tables.checks.height:
        verdict = f"Over all periods together, {verdict[0].lower()}{verdict[1:]}"
    if tone == "beyond":
        return " ".join([verdict, *rest]), tone
    if over_time.failures:
        return " ".join([verdict, *rest[:-1], over_time.failures]), "beyond"
    if over_time.alarmed:
        lately = "The latest period raises an alarm, as set out below."
        return " ".join([verdict, *rest[:-1], lately]), "open"
    return " ".join([verdict, *rest]), tone


def _on_all_periods(
    tables: ReportTables, findings: Sequence[Finding], compared: int, options: ReportOptions
) -> tuple[list[str], str]:
    """The verdict on each model, then a closing sentence; and their CSS class."""
    if (checks := tables.checks) is None or checks.is_empty():
        reason = "Nothing could be checked" if options.has_limits else "No tolerance was given"
        found = "No comparison could be made."
        if findings:
            found = "Some groups are clearly served worse than others, as set out below."
        elif compared:
            found = "No difference between groups is clear, which does not show that there is none."
        return [f"{reason}, so there is no verdict.", found], "open"
    said = [
        _verdict(who, rows, options)
        for who, rows in by_series(_in_order(checks, tables), _MOST_MODELS)
    ]
    if (failed := checks.filter(verdict=FAIL)).height:
        return [*said, _clearest(failed.row(0, named=True), options)], "beyond"
    if not (checks["verdict"] == PASS).all():
        return [*said, "The reasons, and what would settle it, are below."], "open"
    closing = "That holds for these limits, groups and patients only."
    if findings:
        closing = "Some differences are still clear, as set out below."
    return [*said, closing], "small"


def _in_order(checks: pl.DataFrame, tables: ReportTables) -> pl.DataFrame:
    series = pl.Enum(tidy.distinct(tables.groups["series"]))
    return checks.sort(pl.col("series").cast(series), maintain_order=True)


def _verdict(who: str, checks: pl.DataFrame, options: ReportOptions) -> str:
    failed, passed = ((checks["verdict"] == verdict).sum() for verdict in (FAIL, PASS))
    total, limits = counted(checks.height, "check"), _limits(checks, options)
    several = checks["series"].n_unique() > 1
    meets, does_not = ("meet", "do not all meet") if several else ("meets", "does not meet")
    if failed:
        limits = _limits(checks.filter(verdict=FAIL), options)
        clearly = "" if options.verdict_confidence is None else "clearly "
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


def _limits(checks: pl.DataFrame, options: ReportOptions) -> str:
    """Such as "the tolerance of 10 points"."""
    tolerances = checks.filter(pl.col(BOUND).is_null())["tolerance"].unique().sort()
    named = (
        [f"the tolerance of {listed([*map(level, tolerances)])} points"] if len(tolerances) else []
    )
    if named and options.comparison.mix:
        named[0] += f" at the same mix of {listed(options.comparison.mix)}"
    return listed([*named, *(["the limits for each group"] if checks[BOUND].count() else [])])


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
    half = (len(multiples) + 1) // 2
    said = f"{opening} With {size(multiples[half - 1])}, {half:,} would probably be settled"
    if multiples[-1] > multiples[half - 1]:
        said += f", and with {multiples[-1]:g} times, {len(multiples):,}"
    others = unsettled.height - len(multiples)
    yield f"{said}." + (f" For the other {others:,}, no number can be given." if others else "")
