"""The findings, in sentences."""

from dataclasses import dataclass

import polars as pl

from polars_fair.definitions import CALIBRATION_GAP, METRICS, Rate
from polars_fair.plots import tidy
from polars_fair.report import wording
from polars_fair.report.wording import Row, counted, listed, points

ASKS = {metric.name: metric.asks or metric.title for metric in METRICS} | {
    CALIBRATION_GAP: "Does a risk score mean the same in every group?"
}
# What a pair can come to, the most pressing first: its status and its tone.
STANDINGS = (
    ("Beyond the tolerance", "beyond"),
    ("Clear difference", "clear"),
    ("Clear, but within the tolerance", "small"),
    ("Cannot tell", "open"),
    ("No clear difference", "open"),
    ("Undefined", "open"),
    ("Within the tolerance", "quiet"),
)
BEYOND, CLEAR, SMALL, INCONCLUSIVE, UNCLEAR, UNDEFINED, WITHIN = range(len(STANDINGS))
QUESTION = (*tidy.BLOCK, "series", "metric")

_METRICS = {metric.name: metric for metric in METRICS}
_MOST_CLEAR, _MOST_OPEN, _MOST_NAMED = 12, 4, 8
_STANDING = pl.col("standing")


@dataclass(frozen=True)
class Finding:
    """One question about one attribute and model, answered for the pair that shows it best."""

    status: str
    tone: str
    where: str
    anchor: str
    asks: str
    sentences: list[str]
    detail: str


@dataclass(frozen=True)
class Findings:
    """The first part of the report. `more_clear` and `more_open` count what the lists leave out."""

    summary: list[str]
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
        .when("clear")
        .then(pl.when(verdict == "pass").then(SMALL).otherwise(CLEAR))
        .when(verdict == "pass")
        .then(WITHIN)
        .when(verdict == "inconclusive")
        .then(INCONCLUSIVE)
        .otherwise(UNCLEAR)
    )
    # The lower limit keeps a tiny group's chance gap from leading. Rounding makes ties repeatable.
    sizes = (-pl.col(name).round(9) for name in ("low", "value"))
    order = pl.arg_sort_by(_STANDING, *sizes, nulls_last=True, maintain_order=True)
    return pairs.with_columns(standing=standing).with_columns(rank=order.arg_sort())


def find(pairs: pl.DataFrame, outcome: str, confidence: float) -> Findings:
    """The findings of some `ranked` pairs."""

    def leading(*standings: int) -> pl.DataFrame:
        rows = pairs.filter(_STANDING.is_in(standings)).sort("rank")
        rows = rows.with_columns(others=pl.len().over(QUESTION) - 1)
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


def _summary(pairs: pl.DataFrame) -> list[str]:
    """For each model, the attributes by the most that can be said of each."""
    phrases = {
        BEYOND: "differences beyond the tolerance by {}",
        CLEAR: "clear differences by {}",
        INCONCLUSIVE: "too little evidence to tell by {}",
        UNCLEAR: "no clear difference by {}",
        UNDEFINED: "comparisons that could not be made by {}",
        SMALL: "clear differences within the tolerance by {}",
        WITHIN: "gaps within the tolerance by {}",
    }
    # The calibration gap has no tolerance, and must not turn every verdict into "unclear".
    told = pairs.filter((pl.col("metric") != CALIBRATION_GAP) | pl.col("clear"))
    urgency = _STANDING.replace_strict({standing: i for i, standing in enumerate(phrases)})
    lines = []
    models = told.partition_by("series")
    for rows in models[:_MOST_NAMED]:
        worst = rows.group_by("attribute", maintain_order=True).agg(
            _STANDING.get(urgency.arg_min())
        )
        clauses = [
            phrase.format(listed(names))
            for standing, phrase in phrases.items()
            if (names := worst.filter(standing=standing)["attribute"].to_list())
        ]
        name = wording.capital(wording.model(rows.row(0, named=True)))
        lines.append(f"{name}: {'; '.join(clauses)}.")
    if more := len(models[_MOST_NAMED:]):
        lines.append(f"The findings also cover {more} more models or thresholds.")
    return lines


def _finding(row: Row, outcome: str, confidence: float) -> Finding:
    groups = [wording.patients(row["attribute"], row[f"group_{side}"]) for side in "12"]
    model = wording.model(row)

    def sentence(rate: Rate) -> str:
        first, second = wording.percents(row[f"{rate.name}_1"], row[f"{rate.name}_2"])
        shares = f"{first} of {groups[0]} and {second} of {groups[1]}"
        return rate.sentence.format(model=model, outcome=outcome, shares=shares)

    details = []
    if metric := _METRICS.get(row["metric"]):
        parts = sorted(metric.parts, key=lambda rate: -abs(row[f"{rate.name}_diff"]))
        context = [rate for rate in metric.context if row[f"{rate.name}_2"] is not None]
        sentences = [sentence(rate) for rate in (*parts, *context)]
        gap = "The gap is" if len(parts) == 1 else "The gaps add up to"
        details.append(
            f"{gap} {points(row['value'])} points ({wording.level(confidence)}% interval "
            f"{points(row['low'])} to {points(row['high'])})."
        )
    else:
        sentences = [
            f"Where {model} gave the same risk, the share who {outcome} differed between "
            f"{listed(groups)} by {points(row['value'])} points on average."
        ]
    if row["tolerance"] is not None:
        unsure = ", and the true gap may be on either side of it"
        unsure *= row["verdict"] == "inconclusive"
        details.append(f"The tolerance is {wording.level(row['tolerance'])} points{unsure}.")
    details.append(f"The groups have {row['n_1']:,} and {row['n_2']:,} patients.")
    if row["others"]:
        kind = "with a clear difference" if row["standing"] <= SMALL else "left open"
        details.append(f"This question has {counted(row['others'], 'more pair')} {kind}.")
    where = tidy.joined(row["series"], row["attribute"], row["stratum"])
    status, tone = STANDINGS[row["standing"]]
    asks = ASKS[row["metric"]]
    return Finding(status, tone, where, row["metric"], asks, sentences, " ".join(details))


def _undefined(pairs: pl.DataFrame) -> list[str]:
    """Why comparisons could not be made, once for each reason."""
    rows = pairs.filter(standing=UNDEFINED)
    if rows.is_empty():
        return []
    note = pl.col("note")
    # A label may hold the separator of reasons, and then the note must stay whole.
    whole = pl.any_horizontal(pl.col("first", "second").str.contains("; ", literal=True))
    pieces = pl.when(whole).then(pl.concat_list(note)).otherwise(note.str.split("; "))
    reasons = (
        rows.select(*tidy.BLOCK, "series", note=pieces)
        .explode("note", empty_as_null=False)
        .unique(maintain_order=True)
    )
    lines = [
        f"{tidy.joined(series, attribute, stratum)}: {note}."
        for stratum, attribute, series, note in reasons.head(_MOST_NAMED).iter_rows()
    ]
    if more := reasons[_MOST_NAMED:].height:
        lines.append(f"And {counted(more, 'more reason')}.")
    return [f"{rows.height:,} of {counted(pairs.height, 'comparison')} could not be made.", *lines]
