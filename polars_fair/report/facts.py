"""The top of the first page: what was audited, and how well it does overall."""

import polars as pl

from polars_fair.display import tidy
from polars_fair.formats.text import Row, heading_of
from polars_fair.metrics import PPV, PREVALENCE, SELECTION_RATE, TPR
from polars_fair.report import page_tables
from polars_fair.report.inputs import ReportInputs
from polars_fair.report.options import ReportOptions
from polars_fair.report.page import Entry, PageTable
from polars_fair.report.scoring import ScoreResults
from polars_fair.report.tables import ReportTables
from polars_fair.report.wording import capital, counted, listed, percent

_MOST_SERIES = 4
_NOT_STATED = "Not stated"
_NOT_SHOWN = "Not shown, to protect a small count"


def facts(
    sources: ReportInputs, data: ReportTables, brief: ReportOptions, span: str
) -> dict[str, str]:
    """What the caller said `about` the model leads. `span` is the periods, if known."""
    found = {"Model": _NOT_STATED, "Period": span or _NOT_STATED, "Intended use": _NOT_STATED}
    about: dict[str, str] = {}
    for key, text in (brief.own.about or {}).items():
        name = usual if (usual := heading_of(key).capitalize()) in found else heading_of(key)
        about[name] = f"{about[name]}; {text}" if name in about else text
    if data.overall.is_empty():
        return found | about
    whole = data.overall.sort("n").row(-1, named=True)
    rules = [_rule(row, sources) for row in data.overall.head(_MOST_SERIES).iter_rows(named=True)]
    rules += [f"{data.overall.height - _MOST_SERIES} more"] * (data.overall.height > _MOST_SERIES)
    strata = f", within each {listed(data.strata)}" if data.strata else ""
    measured = {
        "Rule": capital("; ".join(filter(None, rules))),
        "Patients": _patients(whole["n"], sources, data),
        "Outcome": _outcome(whole, data, brief),
        "Excluded": _excluded(whole["n"], data, brief),
        "Compared by": listed(tidy.distinct(data.groups["attribute"])) + strata,
    }
    # What the caller says must not replace what was counted.
    said = {f"{key}, as stated" if key in measured else key: text for key, text in about.items()}
    return found | said | {name: text for name, text in measured.items() if text}


def _rule(row: Row, sources: ReportInputs) -> str:
    model = row.get("model")
    if "threshold" not in row or not sources.thresholded:
        return model or ""
    whose = f"model {model} " if model else ""
    return f"{whose}flags a score of {row['threshold']:g} or more"


def _patients(rows: int | None, sources: ReportInputs, data: ReportTables) -> str:
    if rows is None:
        return _NOT_SHOWN
    if not data.design.clustered:
        return f"{rows:,}, if each record is a different patient"
    if sources.patients is None or sources.patients < data.showing.min_count:
        return f"{counted(rows, 'visit')}, some by the same patient"
    return f"{sources.patients:,}, with {counted(rows, 'visit')}. Every other count is of visits"


def _outcome(whole: Row, data: ReportTables, brief: ReportOptions) -> str:
    if (events := whole[f"{PREVALENCE.name}_hits"]) is None:
        return _NOT_SHOWN
    share = percent(whole[PREVALENCE.name]) + (" weighted" if data.design.weighted else "")
    if data.design.clustered:
        return f"At {counted(events, 'visit')} ({share}), patients {brief.outcome}"
    return f"{counted(events, 'patient')} ({share}) {brief.outcome}"


def _excluded(rows: int | None, data: ReportTables, brief: ReportOptions) -> str:
    reason = "for lack of an outcome or a prediction"
    if not data.excluded:
        return f"No record was excluded {reason}"
    if data.excluded < brief.min_count:
        return f"Fewer than {brief.min_count} records, {reason}"
    if rows is None:
        return f"{counted(data.excluded, 'record')}, {reason}"
    share = data.excluded / (rows + data.excluded)
    uneven = data.most_excluded > share + 0.05
    # A small stratum's exact share would give its counts away.
    most = "clearly more" if brief.protected else percent(data.most_excluded)
    locally = f", and {most} in one stratum" if uneven else ""
    return f"{counted(data.excluded, 'record')} ({percent(share)}{locally}), {reason}"


def performance(
    sources: ReportInputs, data: ReportTables, scoring: ScoreResults
) -> PageTable | None:
    """A row for each series, over all patients."""
    if data.overall.is_empty():
        return None
    rates = (TPR, PPV, SELECTION_RATE) if sources.thresholded else ()
    readers = {rate.plain_title: page_tables.share(rate) for rate in rates}
    rows = data.overall.with_columns(name=tidy.model_of(data.overall))
    if scoring.overall is not None:
        areas = scoring.overall.select(pl.col("^auroc.*$"), name=tidy.model_of(scoring.overall))
        rows = rows.join(areas, on="name", how="left", maintain_order="left")
        readers = {"AUROC": page_tables.auroc, **readers}
    label = pl.when(pl.col("series") != "").then("series").otherwise(pl.lit("The model"))
    more = rows.height - _MOST_SERIES
    note = f"{counted(more, 'more model or threshold', 'more models or thresholds')} follow." * (
        more > 0
    )
    return page_tables.table("", rows.head(_MOST_SERIES), (Entry("Model"), label), readers, note)
