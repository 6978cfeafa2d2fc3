"""The top of the first page: what was audited, and how well it does overall."""

from collections.abc import Iterator

import polars as pl

from polars_fair.display import tidy
from polars_fair.formats.text import Row, heading_of
from polars_fair.metrics import PPV, PREVALENCE, SELECTION_RATE, TPR
from polars_fair.report import page_tables, wording
from polars_fair.report.inputs import ReportInputs
from polars_fair.report.options import ReportOptions
from polars_fair.report.page import Entry, PageTable
from polars_fair.report.scoring import ScoreResults
from polars_fair.report.tables import ReportTables
from polars_fair.report.wording import capital, counted, listed, percent

_MOST_SERIES = 4
DECISION = ("Decision", "Owner", "Next review")
# A calibration slope that is clearly outside this range is pointed out.
_USUAL_SLOPES = (0.9, 1.1)
_NOT_STATED = "Not stated"
_NOT_SHOWN = "Not shown, to protect a small count"


def facts(
    inputs: ReportInputs, tables: ReportTables, options: ReportOptions, span: str
) -> dict[str, str]:
    """The list under “What was audited”, by heading.

    What the caller gave in `about` comes first, and then what was counted.

    Args:
        inputs: The tables that the report is made from.
        tables: The rates and gaps.
        options: The report's options.
        span: The first and last period as text, or "" if they are not known.
    """
    found = {"Model": _NOT_STATED, "Period": span or _NOT_STATED, "Intended use": _NOT_STATED}
    about: dict[str, str] = {}
    for key, text in (options.reporting.about or {}).items():
        if heading_of(key).capitalize() in DECISION:
            continue
        name = usual if (usual := heading_of(key).capitalize()) in found else heading_of(key)
        about[name] = f"{about[name]}; {text}" if name in about else text
    if tables.overall.is_empty():
        return found | about
    whole = tables.overall.sort("n").row(-1, named=True)
    rules = [_rule(row, inputs) for row in tables.overall.head(_MOST_SERIES).iter_rows(named=True)]
    if tables.overall.height > _MOST_SERIES:
        rules.append(f"{tables.overall.height - _MOST_SERIES} more")
    strata = f", within each {listed(tables.strata)}" if tables.strata else ""
    measured = {
        "Rule": capital("; ".join(filter(None, rules))),
        "Patients": _patients(whole["n"], inputs, tables),
        "Outcome": _outcome(whole, tables, options),
        "Excluded": _excluded(whole["n"], tables, options),
        "Compared by": listed(tidy.distinct(tables.groups["attribute"])) + strata,
    }
    # What the caller says must not replace what was counted.
    from_caller = {
        f"{key}, as stated" if key in measured else key: text for key, text in about.items()
    }
    return found | from_caller | {name: text for name, text in measured.items() if text}


def _rule(row: Row, inputs: ReportInputs) -> str:
    model = row.get("model")
    if "threshold" not in row or not inputs.thresholded:
        return model or ""
    whose = f"model {model} " if model else ""
    return f"{whose}flags a score of {row['threshold']:g} or more"


def _patients(rows: int | None, inputs: ReportInputs, tables: ReportTables) -> str:
    if rows is None:
        return _NOT_SHOWN
    if not tables.design.clustered:
        return f"{rows:,}, if each record is a different patient"
    if inputs.patients is None or inputs.patients < tables.disclosure.min_count:
        return f"{counted(rows, 'visit')}, some by the same patient"
    return f"{inputs.patients:,}, with {counted(rows, 'visit')}. Every other count is of visits"


def _outcome(whole: Row, tables: ReportTables, options: ReportOptions) -> str:
    if (events := whole[f"{PREVALENCE.name}_hits"]) is None:
        return _NOT_SHOWN
    share = percent(whole[PREVALENCE.name]) + (" weighted" if tables.design.weighted else "")
    if tables.design.clustered:
        return f"At {counted(events, 'visit')} ({share}), patients {options.outcome}"
    return f"{counted(events, 'patient')} ({share}) {options.outcome}"


def _excluded(rows: int | None, tables: ReportTables, options: ReportOptions) -> str:
    reason = "for lack of an outcome or a prediction"
    if not tables.excluded:
        return f"No record was excluded {reason}"
    if tables.excluded < options.min_count:
        return f"Fewer than {options.min_count} records, {reason}"
    if rows is None:
        return f"{counted(tables.excluded, 'record')}, {reason}"
    share = tables.excluded / (rows + tables.excluded)
    uneven = tables.most_excluded > share + 0.05
    # A small stratum's exact share would give its counts away.
    most = "clearly more" if options.protected else percent(tables.most_excluded)
    locally = f", and {most} in one stratum" if uneven else ""
    return f"{counted(tables.excluded, 'record')} ({percent(share)}{locally}), {reason}"


def performance(
    inputs: ReportInputs, tables: ReportTables, scoring: ScoreResults
) -> PageTable | None:
    """The table of results over all patients, with a row for each model and threshold."""
    if tables.overall.is_empty():
        return None
    rates = (TPR, PPV, SELECTION_RATE) if inputs.thresholded else ()
    readers = {rate.plain_title: page_tables.share(rate) for rate in rates}
    rows = tables.overall.with_columns(name=tidy.model_of(tables.overall))
    if scoring.overall is not None:
        areas = scoring.overall.select(
            pl.col("^(auroc|calibration_slope).*$"),
            calibration_slope_hidden="hidden",
            name=tidy.model_of(scoring.overall),
        )
        rows = rows.join(areas, on="name", how="left", maintain_order="left")
        readers = {"AUROC": page_tables.auroc, **readers}
        if areas["calibration_slope"].count():
            readers["Calibration slope"] = page_tables.number("calibration_slope", 2)
    label = pl.when(pl.col("series") != "").then("series").otherwise(pl.lit("The model"))
    more = rows.height - _MOST_SERIES
    note = ""
    if more > 0:
        note = f"{counted(more, 'more model or threshold', 'more models or thresholds')} follow."
    return page_tables.table("", rows.head(_MOST_SERIES), (Entry("Model"), label), readers, note)


def miscalibration(scoring: ScoreResults) -> Iterator[str]:
    """A sentence for each model whose risks clearly cannot be taken at face value."""
    for row in () if scoring.overall is None else scoring.overall.head(_MOST_SERIES).to_dicts():
        low, high = row["calibration_slope_low"], row["calibration_slope_high"]
        if low is not None and (low > _USUAL_SLOPES[1] or high < _USUAL_SLOPES[0]):
            way = "less" if low > 1 else "more"
            yield (
                f"The risks that {wording.model(row)} gives vary {way} than the real ones: its "
                f"calibration slope is {row['calibration_slope']:.2f}, where 1 is ideal."
            )


def decision(options: ReportOptions) -> dict[str, str]:
    """The block for the committee to fill in, with whatever `about` already gives."""
    about = (options.reporting.about or {}).items()
    given = {heading_of(key).capitalize(): text for key, text in about}
    return {name: given.get(name, "") for name in DECISION}
