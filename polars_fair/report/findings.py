"""The differences that a committee most needs to know of, as facts and as sentences.

Only a difference that is clear after the correction for many tests can be a finding. A group that
is served badly differs from every other group, which would fill the list. So each difference is put
down to the group that is further from the overall rate. That group gets one finding for a rate, and
findings for at most two rates. A harm to a combination of groups also shows in each of them, and
is told once, of the combination.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, zip_longest

import polars as pl

from polars_fair.display import tidy
from polars_fair.formats.intersections import values_by_column
from polars_fair.formats.numbers import interval
from polars_fair.formats.pools import Pools
from polars_fair.formats.text import Row
from polars_fair.metrics import AUROC_GAP, FPR, METRICS, RATES, TPR, Harm, Rate
from polars_fair.report import wording
from polars_fair.report.inputs import ReportInputs
from polars_fair.report.options import ReportOptions
from polars_fair.report.protection import BLOCK_AND_SERIES
from polars_fair.report.standings import STANDINGS
from polars_fair.report.subgroups import found_subgroups, protected
from polars_fair.report.tables import ReportTables
from polars_fair.report.wording import counted, percent, points

MOST_FINDINGS = 12
_PER_GROUP = 2
_RATES = {rate.name: rate for rate in RATES}
_LONGEST_NAME = 64
_NOT_SHOWN = "The difference is clear, but its counts are not shown, to protect a small one."
_PAIR = (*BLOCK_AND_SERIES, *tidy.PAIR)


@dataclass(frozen=True)
class Finding:
    """One finding.

    Attributes:
        where: The attribute and stratum.
        said: The finding, in sentences.
        key: Spells out “group A” and “group B”, if the names were too long for the sentence.
        gap: The name of the gap that the badge is about.
        status: The badge that says how the gap stands against the tolerance, if there is one.
        tone: The CSS class of the finding and its badge.
        series: The model and threshold that it is about.
    """

    where: str
    said: str
    key: str = ""
    gap: str = ""
    status: str = ""
    tone: str = "clear"
    series: str = ""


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


def find(
    inputs: ReportInputs, tables: ReportTables, options: ReportOptions
) -> tuple[list[Finding], int]:
    """The findings in order, and how many more clear differences there are.

    The models take turns, so that each one's worst finding comes before any second.
    """
    clear = tables.differences.filter("clear").sort("place")
    pairs = [*_without_repeats(clear)]
    subgroups = found_subgroups(inputs.search, tables) if inputs.search else []
    by_model: dict[object, list[Row]] = {}
    for row in _merged(subgroups, pairs):
        by_model.setdefault(row.get("model"), []).append(row)
    in_turns = (row for turn in zip_longest(*by_model.values()) for row in turn if row)
    findings, told = [], 0
    for row in islice(in_turns, max(MOST_FINDINGS, len(by_model))):
        if inputs.search and "labels" in row:
            finding = _of_subgroup(protected(row, inputs.search, tables), tables, options)
        else:
            finding, told = _finding(row, tables, options), told + 1
        findings.append(replace(finding, series=row["series"]))
    return findings, clear.height - told


def _merged(subgroups: Sequence[Row], pairs: Sequence[Row]) -> list[Row]:
    """Missed cases, then false alarms, then the rest. In each, the search's order comes first."""
    left, merged = [*pairs], []
    # A search's p-values can all be 0, so the order across strata is by the patients harmed.
    for subgroup in sorted(subgroups, key=lambda row: (row["rank"], -row["excess"])):
        echoes = [pair for pair in left if _echoes(pair, subgroup)]
        left = [pair for pair in left if not _echoes(pair, subgroup)]
        # A single group is told of by a pair if one is clear, to agree with the table of gaps.
        merged.append(echoes[0] if echoes and len(subgroup["labels"]) == 1 else subgroup)
    order = {TPR.name: 0, FPR.name: 1}
    return sorted([*merged, *left], key=lambda row: order.get(row["rate"], 2))


def _echoes(pair: Row, subgroup: Row) -> bool:
    """Whether a pair's worse-served group holds the subgroup, in the same rate."""
    if any(pair[key] != subgroup[key] for key in ("stratum", "series", "rate")):
        return False
    worse = pair["group_2" if pair["first_is_higher"] == (pair["rate"] == TPR.name) else "group_1"]
    if pair["against_rest"] and worse != pair["group_1"]:
        return False
    attribute = pair["attribute"]
    values = {attribute: None} if worse is None else values_by_column(attribute, [worse])[worse]
    return bool(values.items() <= subgroup["labels"].items())


def _of_subgroup(row: Row, tables: ReportTables, options: ReportOptions) -> Finding:
    harm, least = _harm_in(_RATES[row["rate"]]), options.min_count
    name, key = wording.patients(row["attribute"], row["group"], tables.pools), ""
    if len(name) > 2 * _LONGEST_NAME:
        name, key = "group A", f"Group A: {name}."
    if row["earlier"]:
        key = f"{key} Patients in a worse-served subgroup are set aside.".lstrip()
    where = tidy.joined(f"a search of combinations: {row['attribute']}", row["stratum"])
    words = {"model": wording.model(row), "outcome": options.outcome}
    if row["hidden"]:
        said = harm.sentence.format(**words, shares=f"a larger share of {name} than of the others")
        return Finding(where, f"{wording.capital(said)} {_NOT_SHOWN}", key)
    decimals = wording.decimals_for(row["value"], row["rest"], row["diff_low"])
    whole, others = row["denominator"], f"{percent(row['rest'], decimals)} of the others"
    if row["few"]:
        count = f"{'all but ' if row['few'] == 'spared' else ''}fewer than {least} of {whole:,}"
        # The others' share, with the total, would give the small count.
        said = harm.sentence.format(
            **words, shares=f"{count} {name}, a larger share than of the others"
        )
        return Finding(where, wording.capital(said), key)
    count = (
        f"{whole:,} in all"
        if tables.design.weighted
        else f"{round(row['value'] * whole):,} of {whole:,}"
    )
    said = harm.sentence.format(
        **words, shares=f"{percent(row['value'], decimals)} of {name} ({count}) and {others}"
    )
    people = harm.people.format(unit="case" if tables.design.clustered else "patient")
    gap, at_least = (points(max(row[name], 0), decimals) for name in ("diff", "diff_low"))
    more = f"That is {gap} points more (at least {at_least}): about {wording.about(row['excess'])}"
    return Finding(where, f"{wording.capital(said)} {more} more {people}.", key)


def _harm_in(rate: Rate) -> Harm:
    return rate.harm or Harm(f"For {{model}}, {rate.title.lower()} was {{shares}}.", "{unit}s")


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
    harm = _harm_in(rate)
    worse, better = ("_2", "_1") if row["first_is_higher"] == harm.when_low else ("_1", "_2")
    where, verdict = (
        tidy.joined(row["attribute"], row["stratum"]),
        _verdict(row, rate, tables, options),
    )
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
        f"{wording.about(gap * rows[0])} {way} {people}."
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


def _verdict(row: Row, rate: Rate, tables: ReportTables, options: ReportOptions) -> tuple[str, ...]:
    """The most pressing of the pair's checked gaps that hold this rate, with its badge."""
    titles = {metric.name: metric.title for metric in METRICS if rate in metric.parts}
    gaps = tables.pairs.filter(
        pl.col("metric").is_in([*titles]), **{key: row[key] for key in _PAIR}
    )
    if (judged := gaps.drop_nulls("verdict").sort("standing")).is_empty():
        return ()
    mix = options.comparison.mix
    adjusted = f", at the same mix of {wording.listed(mix)}" if mix else ""
    return titles[judged["metric"][0]] + adjusted, *STANDINGS[judged["standing"][0]]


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
    return Finding(tidy.joined(row["attribute"], row["stratum"]), said, key, series=row["series"])
