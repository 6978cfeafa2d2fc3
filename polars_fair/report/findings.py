"""The findings, in sentences."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from polars_fair.definitions import CALIBRATION_GAP, METRICS, Rate
from polars_fair.display import tidy
from polars_fair.display.text import Row
from polars_fair.report import wording
from polars_fair.report.wording import counted, listed, points

ASKS = {metric.name: metric.asks or metric.title for metric in METRICS} | {
    CALIBRATION_GAP: "Does a risk score mean the same in every group?"
}
# What a pair can come to, the most pressing first: its status and its tone.
STANDINGS = (
    ("Beyond tolerance", "beyond"),
    ("Clear difference", "clear"),
    ("Clear, within tolerance", "small"),
    ("Cannot tell", "open"),
    ("No clear difference", "open"),
    ("Undefined", "open"),
    ("Within tolerance", "quiet"),
)
BEYOND, CLEAR, SMALL, INCONCLUSIVE, UNCLEAR, UNDEFINED, WITHIN = range(len(STANDINGS))
QUESTION = (*tidy.BLOCK, "series", "metric")

_IN_SHORT = {
    BEYOND: "there are differences beyond the tolerance",
    CLEAR: "there are clear differences",
    INCONCLUSIVE: "the data cannot tell whether every gap is within the tolerance",
    SMALL: "there are clear differences, which are within the tolerance",
    UNCLEAR: "no difference is clear, but gaps of up to {widest} points cannot be ruled out",
    WITHIN: "the gaps measured are within the tolerance",
    UNDEFINED: "no comparison could be made",
}
_METRICS = {metric.name: metric for metric in METRICS}
_MOST_CLEAR, _MOST_OPEN, _MOST_NAMED = 12, 4, 8
_LONGEST_NAME = 64
_STANDING = pl.col("standing")


@dataclass(frozen=True)
class Finding:
    """One question about one attribute and model, answered for the pair that shows it best."""

    status: str
    tone: str
    where: str
    anchor: str
    asks: str
    key: list[str]
    said: str
    detail: str


@dataclass(frozen=True)
class Findings:
    """The first part of the report. `more_clear` and `more_open` count what the lists leave out."""

    summary: dict[str, list[str]]
    clear: list[Finding]
    more_clear: int
    open: list[Finding]
    more_open: int
    undefined: list[str]


def ranked(pairs: pl.DataFrame) -> pl.DataFrame:
    """Add `standing`, and `rank`: 0 for the pair that a reader most needs to see."""
    verdict = pl.col("verdict")
    standing = (
        pl.when(pl.col("value").is_null())
        .then(UNDEFINED)
        .when(verdict == "fail")
        .then(BEYOND)
        .when(pl.col("unanimous_1").is_not_null())
        .then(UNDEFINED)
        .when("clear")
        .then(pl.when(verdict == "pass").then(SMALL).otherwise(CLEAR))
        .when(verdict == "pass")
        .then(WITHIN)
        .when(verdict == "inconclusive")
        .then(INCONCLUSIVE)
        .otherwise(UNCLEAR)
    )
    return tidy.with_rank(pairs.with_columns(standing=standing), "standing")


def find(pairs: pl.DataFrame, outcome: str, confidence: float) -> Findings:
    """The findings of some `ranked` pairs."""

    def leading(*standings: int) -> pl.DataFrame:
        rows = pairs.filter(_STANDING.is_in(standings)).sort("rank")
        rows = rows.with_columns(
            others=pl.len().over(QUESTION) - 1, widest=pl.col("high").max().over(QUESTION)
        )
        return rows.unique(QUESTION, keep="first", maintain_order=True)

    def told(rows: pl.DataFrame) -> list[Finding]:
        return [_finding(row, outcome, confidence) for row in rows.iter_rows(named=True)]

    clear = leading(BEYOND, CLEAR, SMALL)
    unsure = leading(INCONCLUSIVE, UNCLEAR).filter(pl.col("high").is_not_null())
    return Findings(
        _summary(pairs),
        told(clear.head(_MOST_CLEAR)),
        clear[_MOST_CLEAR:].height,
        told(unsure.head(_MOST_OPEN)),
        unsure[_MOST_OPEN:].height,
        _undefined(pairs),
    )


def _summary(pairs: pl.DataFrame) -> dict[str, list[str]]:
    """For each model, its attributes by the most pressing thing that is true of each."""
    # The calibration gap has no tolerance, and must not turn every verdict into "unclear".
    told = pairs.filter((pl.col("metric") != CALIBRATION_GAP) | pl.col("clear"))
    summary: dict[str, list[str]] = {}
    models = told.sort(pl.col("rank").min().over("series"), maintain_order=True).partition_by(
        "series"
    )
    for rows in models[:_MOST_NAMED]:
        name = wording.capital(wording.model(rows.row(0, named=True)))
        summary.setdefault(name, []).extend(_in_short(rows))
    if more := len(models[_MOST_NAMED:]):
        summary[f"And {more} more models or thresholds"] = ["Their gaps are no clearer than these."]
    return summary


def _in_short(rows: pl.DataFrame) -> Iterator[str]:
    urgency = _STANDING.replace_strict({standing: i for i, standing in enumerate(_IN_SHORT)})
    undefined = _STANDING == UNDEFINED
    attributes = rows.group_by("attribute", maintain_order=True).agg(
        _STANDING.get(urgency.arg_min()),
        partial=undefined.any() & ~undefined.all(),
        widest=pl.col("high").max().fill_null(0),
    )
    alike: dict[str, list[str]] = {}
    for name, standing, partial, widest in attributes.sort(urgency, maintain_order=True).rows():
        told = _IN_SHORT[standing].format(widest=points(widest))
        told += ". Some comparisons could not be made" * partial
        alike.setdefault(told, []).append(name)
    return (f"By {listed(names)}: {told}." for told, names in alike.items())


def _finding(row: Row, outcome: str, confidence: float) -> Finding:
    groups = [
        wording.patients(row["attribute"], row["group_1"]),
        wording.patients(row["attribute"], row["group_2"], all_known=row["all_known"]),
    ]
    model, key = wording.model(row), []
    if max(map(len, groups)) > _LONGEST_NAME:
        key = [f"Group {letter}: {group}." for letter, group in zip("AB", groups, strict=True)]
        groups = ["group A", "group B"]

    def sentence(rate: Rate) -> str:
        first, second = wording.percents(row[f"{rate.name}_1"], row[f"{rate.name}_2"])
        shares = f"{first} of {groups[0]} and {second} of {groups[1]}"
        return rate.sentence.format(model=model, outcome=outcome, shares=shares)

    if metric := _METRICS.get(row["metric"]):
        parts = sorted(metric.parts, key=lambda rate: -abs(row[f"{rate.name}_diff"]))
        context = [rate for rate in metric.context if row[f"{rate.name}_2"] is not None]
        said = " ".join(sentence(rate) for rate in (*parts, *context))
    else:
        said = (
            f"Where {model} gave the same risk, the share who {outcome} differed between "
            f"{listed(groups)} by {points(row['value'])} points on average."
        )
    where = tidy.joined(row["series"], row["attribute"], row["stratum"])
    detail = " ".join(_details(row, confidence))
    status, tone = STANDINGS[row["standing"]]
    return Finding(status, tone, where, row["metric"], ASKS[row["metric"]], key, said, detail)


def _details(row: Row, confidence: float) -> Iterator[str]:
    if metric := _METRICS.get(row["metric"]):
        gap = "The gap is" if len(metric.parts) == 1 else "The gaps add up to"
        yield (
            f"{gap} {points(row['value'])} points ({wording.level(confidence)}% interval "
            f"{points(row['low'])} to {points(row['high'])})."
        )
        if row["low"] > 0 and not row["clear"]:
            yield "Allowing for the number of comparisons, chance alone could give one like it."
    if row["tolerance"] is not None:
        unsure = ", and the true gap may be on either side of it" * (
            row["verdict"] == "inconclusive"
        )
        yield f"The tolerance is {wording.level(row['tolerance'])} points{unsure}."
    yield f"The groups have {row['n_1']:,} and {row['n_2']:,} patients."
    more = counted(row["others"], "more pair")
    if row["others"] and row["standing"] <= SMALL:
        yield f"On this question, there is also a difference in {more}."
    elif row["others"]:
        widest = points(row["widest"])
        yield f"This question is open for {more}: gaps of up to {widest} points are possible."


def _undefined(pairs: pl.DataFrame) -> list[str]:
    """Why comparisons could not be made, once for each reason."""
    rows = pairs.filter(standing=UNDEFINED)
    if rows.is_empty():
        return []
    sides = pl.concat_list("reasons_1", "reasons_2")
    pieces = pl.when(pl.col("reasons_2").is_null()).then(pl.concat_list("note")).otherwise(sides)
    pieces = (
        pl.when(pl.col("unanimous_1").is_null())
        .then(pieces)
        .otherwise(pl.concat_list("unanimous_1"))
    )
    reasons = (
        rows.select(*tidy.BLOCK, "series", note=pieces)
        .explode("note", empty_as_null=False)
        .drop_nulls("note")
        .unique(maintain_order=True)
    )
    lines = [
        f"{tidy.joined(series, attribute, stratum)}: {note}."
        for stratum, attribute, series, note in reasons.head(_MOST_NAMED).iter_rows()
    ]
    if more := reasons[_MOST_NAMED:].height:
        lines.append(f"And {counted(more, 'more reason')}.")
    return [f"{rows.height:,} of {counted(pairs.height, 'comparison')} could not be made.", *lines]
