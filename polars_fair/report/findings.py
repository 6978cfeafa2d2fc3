"""The few differences that a committee most needs to know of, as facts and as sentences.

Only a difference that is clear after the correction for many tests can be a finding. A group that
is served badly differs from every other group, which would fill the list. So each difference is put
down to the group that is further from the overall rate. That group gets one finding for a rate, and
findings for at most two rates.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import polars as pl

from polars_fair.display import tidy
from polars_fair.formats.numbers import interval
from polars_fair.formats.pools import Pools
from polars_fair.formats.text import Row
from polars_fair.metrics import AUROC_GAP, METRICS, RATES, Harm, Rate
from polars_fair.report import wording
from polars_fair.report.options import ReportOptions
from polars_fair.report.protection import BLOCK_AND_SERIES
from polars_fair.report.standings import STANDINGS
from polars_fair.report.tables import ReportTables
from polars_fair.report.wording import counted, percent, points

MOST_FINDINGS = 5
_PER_GROUP = 2
_RATES = {rate.name: rate for rate in RATES}
_LONGEST_NAME = 64
_NOT_SHOWN = "The difference is clear, but its counts are not shown, to protect a small one."
_PAIR = (*BLOCK_AND_SERIES, *tidy.PAIR)


@dataclass(frozen=True)
class Finding:
    """One finding on the first page.

    Attributes:
        where: The attribute and stratum.
        said: The finding, in sentences.
        key: Spells out “group A” and “group B”, if the names were too long for the sentence.
        status: The badge that says how the gap stands against the tolerance, if there is one.
        tone: The CSS class of the finding and its badge.
    """

    where: str
    said: str
    key: str = ""
    status: str = ""
    tone: str = "clear"


def _without_repeats(rows: pl.DataFrame) -> Iterator[Row]:
    """The rows, without those that repeat an earlier row's finding about the same group."""
    reported_rates: dict[tuple[object, ...], list[str]] = {}
    for row in rows.iter_rows(named=True):
        where = (row["stratum"], row["attribute"], row.get("model"))
        rates = reported_rates.setdefault((*where, row["odd"]), [])
        repeats = any(
            row["rate"] in reported_rates.get((*where, row[side]), ()) for side in tidy.PAIR
        )
        if len(rates) < _PER_GROUP and not repeats:
            rates.append(row["rate"])
            yield row


def find(tables: ReportTables, options: ReportOptions) -> tuple[list[Finding], int]:
    """The findings, and how many more clear differences there are."""
    rows = islice(_without_repeats(tables.differences.filter("clear").sort("place")), MOST_FINDINGS)
    findings = [_finding(row, tables, options) for row in rows]
    return findings, int(tables.differences["clear"].sum()) - len(findings)


def _group_names(row: Row, swapped: bool, pools: Pools) -> tuple[list[str], str]:
    """The two groups as a sentence names them, and a key if the names had to be replaced."""
    attribute, first = row["attribute"], row["group_1"]
    partner = (
        wording.the_rest(attribute, first, pools)
        if row["against_rest"]
        else wording.patients(attribute, row["group_2"], pools)
    )
    names = [wording.patients(attribute, first, pools), partner][:: -1 if swapped else 1]
    if max(map(len, names)) <= _LONGEST_NAME:
        return names, ""
    key = " ".join(f"Group {letter}: {name}." for letter, name in zip("AB", names, strict=True))
    return ["group A", "group B"], key


def _finding(row: Row, tables: ReportTables, options: ReportOptions) -> Finding:
    rate = _RATES[row["rate"]]
    harm = rate.harm or Harm(f"For {{model}}, {rate.title.lower()} was {{shares}}.", "{unit}s")
    worse, better = ("_2", "_1") if row["first_is_higher"] == harm.when_low else ("_1", "_2")
    where, verdict = tidy.joined(row["attribute"], row["stratum"]), _verdict(row, rate, tables)
    if row["hidden"]:
        names, key = _group_names(row, worse == "_2", tables.pools)
        rough = [row[f"rough{side}"] for side in (worse, better)]
        return Finding(where, _without_numbers(row, harm, names, rough, options), key, *verdict)
    # A finding counts people in the group that it names first. Applying a small group's rate
    # to a much larger one would give a misleading count, so then the smaller one comes first.
    fewer = row[f"rows{worse}"] > 2 * row[f"rows{better}"]
    sides = (better, worse) if fewer else (worse, better)
    names, key = _group_names(row, sides[0] == "_2", tables.pools)
    shares = [1 - row[f"share{s}"] if harm.when_low else row[f"share{s}"] for s in sides]
    rows = [row[f"rows{s}"] for s in sides]
    hits = [row[f"rows{s}"] - row[f"hits{s}"] if harm.when_low else row[f"hits{s}"] for s in sides]
    low, high = sorted(row[end] * (1 if row["diff"] > 0 else -1) for end in ("low", "high"))
    gap, decimals = abs(row["diff"]), wording.decimals_for(shares[0], shares[1], low)
    both = " and ".join(
        f"{percent(share, decimals)} of {name} ({count:,} of {whole:,})"
        for share, name, count, whole in zip(shares, names, hits, rows, strict=True)
    )
    said = harm.sentence.format(model=wording.model(row), outcome=options.outcome, shares=both)
    show = partial(points, decimals=decimals)
    limits = interval(max(low, 0), high, show)
    people = harm.people.format(unit="case" if tables.design.clustered else "patient")
    way = "fewer" if fewer else "more"
    said = (
        f"{wording.capital(said)} That is {show(gap)} points {way} ({limits}): about "
        f"{_about(gap * rows[0])} {way} {people}."
    )
    if not harm.is_error and None not in (row["prevalence_1"], row["prevalence_2"]):
        first, second = (percent(row[f"prevalence{side}"]) for side in sides)
        said += f" In all, {first} and {second} {options.outcome}."
    return Finding(where, said, key, *verdict)


def _without_numbers(
    row: Row,
    harm: Harm,
    names: Sequence[str],
    rough: Sequence[float | None],
    options: ReportOptions,
) -> str:
    """A finding whose counts are hidden. The worse-served group comes first."""
    if not row["describable"]:
        # Which of the two is worse served would tell as much as the rate.
        pair = " and ".join(sorted(names))
        return f"{wording.capital(wording.model(row))} treated {pair} differently. {_NOT_SHOWN}"
    shares = f"a larger share of {names[0]} than of {names[1]}"
    if rough[0] is not None and rough[1] is not None:
        both = (1 - share if harm.when_low else share for share in rough if share is not None)
        shares = " and ".join(
            f"about {percent(share, 0)} of {name}" for share, name in zip(both, names, strict=True)
        )
    said = harm.sentence.format(model=wording.model(row), outcome=options.outcome, shares=shares)
    return f"{wording.capital(said)} {_NOT_SHOWN}"


def _about(people: float) -> str:
    """A number of people to two significant digits, since the interval supports no more."""
    return f"{max(round(float(f'{people:.2g}')), 1):,}"


def _verdict(row: Row, rate: Rate, tables: ReportTables) -> tuple[str, str]:
    """How the pair stands against the tolerance, in the metrics that hold this rate."""
    metrics = [metric.name for metric in METRICS if rate in metric.parts]
    pair_rows = tables.pairs.filter(
        pl.col("metric").is_in(metrics), **{key: row[key] for key in _PAIR}
    )
    judged = pair_rows.drop_nulls("verdict")["standing"]
    return STANDINGS[min(judged)] if len(judged) else ("", "clear")


def find_in_scores(gaps: pl.DataFrame, pools: Pools) -> tuple[list[Finding], int]:
    """The findings of a report with no threshold, and how many more clear gaps there are.

    Nobody is flagged, so the findings are about gaps in AUROC.
    """
    clear = gaps.filter("clear", metric=AUROC_GAP)
    worse = pl.when("swapped").then("second").otherwise("first")
    rows = (
        clear.sort(
            -pl.col("low") * pl.min_horizontal("n_1", "n_2"), nulls_last=True, maintain_order=True
        )
        .with_columns(worse=worse)
        .unique([*BLOCK_AND_SERIES, "worse"], keep="first", maintain_order=True)
    )
    findings = [_ranking(row, pools) for row in rows.head(MOST_FINDINGS).iter_rows(named=True)]
    return findings, clear.height - len(findings)


def _ranking(row: Row, pools: Pools) -> Finding:
    names, key = _group_names(row, row["swapped"], pools)
    worse, better = ("_2", "_1") if row["swapped"] else ("_1", "_2")
    said = f"{wording.capital(wording.model(row))} ranked {names[0]} less well than {names[1]}"
    if row["hidden"]:
        said += f". {_NOT_SHOWN}"
    else:
        limits = interval(row["low"], row["high"], "{:.3f}".format)
        said += (
            f": an AUROC of {row['auroc' + worse]:.3f} against {row['auroc' + better]:.3f}. That "
            f"is {row['value']:.3f} less ({limits}), for "
            f"{counted(row['n' + worse], 'patient')}."
        )
    return Finding(tidy.joined(row["attribute"], row["stratum"]), said, key)
