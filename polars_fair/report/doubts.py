"""What a report cannot tell, and what a reader must know before trusting or sharing it."""

from collections.abc import Callable, Iterator, Sequence

import polars as pl

from polars_fair.display import tidy
from polars_fair.formats import model_states as states
from polars_fair.formats.comparison import GATE_MODEL
from polars_fair.formats.pools import Pools
from polars_fair.formats.text import NOBODY, Row
from polars_fair.metrics import AUROC_GAP, RATES, Rate
from polars_fair.privacy.pooling import USUAL_MIN_COUNT, is_small
from polars_fair.report import wording
from polars_fair.report.inputs import ReportInputs
from polars_fair.report.options import ReportOptions
from polars_fair.report.protection import BLOCK_AND_SERIES
from polars_fair.report.same_mix import MixedGap
from polars_fair.report.selection import by_series
from polars_fair.report.tables import ReportTables
from polars_fair.report.wording import capital, counted, listed, points

_MOST_NAMED = 4
_LABEL = tidy.shown(pl.col("group"))
# A rate whose interval is wider than this says next to nothing.
_WIDEST_USEFUL_INTERVAL = 0.3


def without_threshold(gaps: pl.DataFrame | None, options: ReportOptions) -> Iterator[str]:
    """What a report on scores alone did not check, and the AUROC gap that it could have missed."""
    unused = "" if options.gate.tolerance is None else ", and the tolerance was not checked"
    yield f"No threshold was given, so who is flagged or missed was not audited{unused}."
    if gaps is not None:
        pairs = gaps.filter(metric=AUROC_GAP).with_columns(
            reach="high", size=pl.min_horizontal("n_1", "n_2")
        )
        yield from _missed(pairs, "AUROC", "{:.3f}".format, "")


def cannot_tell(
    tables: ReportTables, mixed: Sequence[MixedGap], options: ReportOptions
) -> list[str]:
    """The gaps that could have been missed, and the groups that are too small to judge."""
    if tables.differences.is_empty():
        return []
    errors = [rate for rate in options.comparison.rates if rate.harm and rate.harm.is_error]
    lines = [*_missed_in_rate(tables, [*errors, *options.comparison.rates][0], mixed)]
    if lines and tables.checks is None:
        lines[0] += " It takes four times as many patients to halve that."
    lines += _too_few(tables, options)
    if alone := tidy.distinct(tables.differences.filter(second=NOBODY)["attribute"]):
        where = " in some strata" if tables.strata else ""
        lines.append(
            f"By {listed(alone[:_MOST_NAMED])}, a group has nobody to be compared with{where}."
        )
    return lines


def not_compared(tables: ReportTables, options: ReportOptions) -> Iterator[str]:
    """A sentence that names the groups that the option `groups` left out of every pair."""
    chosen = options.comparison.pairing.has_chosen_groups()
    keys, left_out = ["attribute", "label"], tables.groups.filter(chosen).with_columns(label=_LABEL)
    for side in tidy.PAIR:
        left_out = left_out.join(
            tables.pairs.select("attribute", label=side), on=keys, how="anti", maintain_order="left"
        )
    rows = left_out.unique(keys, maintain_order=True).with_columns(stratum=pl.lit(""))
    if rows.height and tables.pairs.height:
        yield f"Only some groups were chosen, so no gap was checked for {_groups(rows)}."


def unsearched(inputs: ReportInputs, tables: ReportTables) -> Iterator[str]:
    """A sentence if combinations of attributes could have been searched, and were not."""
    if inputs.unsearched and tables.groups["attribute"].n_unique() > 1:
        yield f"Combinations of attributes were not searched, since {inputs.unsearched}."


def measured(differences: pl.DataFrame) -> pl.DataFrame:
    """The differences that have a value, shown or hidden, and whose model works."""
    says_nothing = pl.col(GATE_MODEL).is_in((*states.BROKEN, *states.UNANIMOUS_BY_CHANCE))
    return differences.filter(pl.col("diff").is_not_null() | pl.col("hidden"), ~says_nothing)


def _missed_in_rate(tables: ReportTables, rate: Rate, mixed: Sequence[MixedGap]) -> Iterator[str]:
    """Sentences on the gaps in one rate that could have been missed."""
    pairs = (
        measured(tables.differences)
        .filter(rate=rate.name)
        .with_columns(
            reach=pl.max_horizontal(pl.col("low").abs(), pl.col("high").abs()),
            size=pl.min_horizontal("rows_1", "rows_2"),
        )
    )
    for gap in mixed:
        pairs = pairs.remove(series=gap.series, attribute=gap.attribute)
    return _missed(pairs, rate.plain_title.lower(), points, " points")


def _missed(
    pairs: pl.DataFrame, what: str, shown: Callable[[float], str], unit: str
) -> Iterator[str]:
    """Sentences on how large a gap could have been missed, by attributes with no clear gap.

    Args:
        pairs: A row for each pair of groups. `clear` is whether its gap is clear, `size` the size
            of its smaller group, and `reach` the largest gap that its interval allows. That is null
            if the pair is `hidden`.
        what: The name of the measure, as the sentence has it.
        shown: Formats a gap.
        unit: Follows the formatted gap.
    """
    reach = pl.col("reach")
    quiet = pairs.filter(~pl.col("clear").any().over("series", "attribute"))
    among = ", among the groups whose numbers are shown" if quiet["hidden"].any() else ""
    widths = (
        quiet.drop_nulls("reach")
        .group_by("series", "attribute", maintain_order=True)
        .agg(pl.col("^model$").first(), least=reach.get(pl.col("size").arg_max()), most=reach.max())
    )
    for who, rows in by_series(widths, 2):
        widest = (
            rows.group_by("attribute", maintain_order=True)
            .agg(pl.col("least", "most").max())
            .sort("least", descending=True, maintain_order=True)
        )
        spans = [
            f"{shown(least)}{unit} by {attribute}"
            + (f" ({shown(most)} for its smaller groups)" if most > least + 0.005 else "")
            for attribute, least, most in widest.head(_MOST_NAMED).iter_rows()
        ]
        if (rest := widest[_MOST_NAMED:]).height:
            most = rest.select(pl.col("most").max()).item()
            spans.append(f"{shown(most)} by {counted(rest.height, 'other attribute')}")
        yield f"For {who}, a gap in {what} of up to {listed(spans)} could have been missed{among}."


def heavily_excluded(tables: ReportTables) -> list[str]:
    """The groups that the report may be wrong about, since many of their rows were excluded."""
    named = []
    for row in (
        tables.heavily_excluded.head(_MOST_NAMED).with_columns(label=_LABEL).iter_rows(named=True)
    ):
        if row["only_cases"]:
            named.append(f"{_group(row)} (among those with the outcome)")
        elif row["n"] is None:
            named.append(_group(row))
        else:
            named.append(f"{_group(row)} ({row['excluded']:,} of {row['excluded'] + row['n']:,})")
    if rest := tables.heavily_excluded.height - len(named):
        named.append(counted(rest, "more group"))
    text = "Many or all records were excluded for {}, so a gap there may be hidden."
    return [text.format(listed(named))] if named else []


def broken_models(tables: ReportTables, gaps: pl.DataFrame | None) -> list[str]:
    """What is wrong with each model whose flags or ranking make its gaps meaningless."""
    found: dict[tuple[str, str], str] = {}
    for table in (tables.pairs, *([] if gaps is None else [gaps.drop_nulls(GATE_MODEL)])):
        broken = table.filter(pl.col(GATE_MODEL).is_in(states.BROKEN))
        for row in broken.unique(["series", "stratum", GATE_MODEL], maintain_order=True).to_dicts():
            state = row[GATE_MODEL]
            local = state in (states.WEAK_STRATUM, *states.UNANIMOUS)
            where = tidy.joined(row["series"], row["stratum"] if local else "")
            found[where, state] = (
                f"{capital(tidy.joined(where, states.in_words(state)))}, so a small gap there "
                f"means nothing. {states.advice(state)}"
            )
    lines = [*found.values()]
    more = [f"The same holds in {len(lines) - _MOST_NAMED:,} more places."]
    return lines if len(lines) <= _MOST_NAMED else [*lines[:_MOST_NAMED], *more]


def _group(row: Row) -> str:
    return f"{tidy.joined(row['attribute'], row['stratum'])} “{wording.shortened(row['label'])}”"


def _groups(rows: pl.DataFrame) -> str:
    """The first few groups by name, and how many more there are."""
    named = [*map(_group, rows.head(_MOST_NAMED).with_columns(label=_LABEL).iter_rows(named=True))]
    if rest := rows.height - len(named):
        named.append(counted(rest, "more group"))
    return listed(named)


def _too_few(tables: ReportTables, options: ReportOptions) -> Iterator[str]:
    """A sentence that names the groups whose intervals are too wide to say anything."""
    vague = []
    for rate in (rate for rate in RATES if rate in options.comparison.rates):
        width = (pl.col(f"{rate.name}_high") - pl.col(f"{rate.name}_low")).fill_null(1)
        sums = {name: pl.col(f"{rate.name}_{name}") for name in ("hits", "rows")}
        vague_groups = tables.groups.filter(
            width > _WIDEST_USEFUL_INTERVAL, ~pl.col(f"{rate.name}_hidden")
        )
        kind = {"title": rate.plain_title.lower(), "later": not (rate.harm and rate.harm.is_error)}
        vague.append(
            vague_groups.select(
                *BLOCK_AND_SERIES, "group", "n", **sums, **{n: pl.lit(v) for n, v in kind.items()}
            )
        )
    rows = (
        pl.concat(vague)
        .sort("later", "rows", maintain_order=True)
        .unique([*tidy.BLOCK, "group"], keep="first", maintain_order=True)
        .sort("n", descending=True, nulls_last=True, maintain_order=True)
        .with_columns(label=_LABEL)
    )
    named = [
        f"{_group(row)} ({row['title']} {row['hits']:,} of {row['rows']:,})"
        for row in rows.head(_MOST_NAMED).iter_rows(named=True)
    ]
    if named:
        more = [counted(rows.height - len(named), "more group")] if rows.height > len(named) else []
        yield f"Too few to tell, so that any gap may be hidden: {listed([*named, *more])}."


def notices(tables: ReportTables, options: ReportOptions) -> list[str]:
    """The caveats that apply to the whole report, such as weights or merged groups."""
    groups, found = tables.groups, [*_not_shown(tables, options)]
    if tables.design.weighted:
        found.append("Rates use the sampling weights. Numbers of people are those of the sample.")
    if tables.pools:
        found.append("Small groups were merged, which can hide a gap between them.")
    if _pooled_unevenly(groups, tables.pools):
        found.append(
            "Some groups were merged in one source and not in another, so a group shown on its "
            "own may lack some of its patients. Merge small groups after adding sources up."
        )
    if not tables.same_patients:
        found.append("The attributes or models were not all counted on the same patients.")
    counts = pl.col("^(tpr|fnr|fpr|tnr)_hits$", "excluded")
    if groups.select(is_small(counts, USUAL_MIN_COUNT).any()).item():
        found.append(
            f"This report shows counts from {options.min_count} to {USUAL_MIN_COUNT - 1}. Check "
            "your data-use agreement before sharing it."
        )
    return found


def _not_shown(tables: ReportTables, options: ReportOptions) -> Iterator[str]:
    hidden = pl.any_horizontal(f"{rate.name}_hidden" for rate in options.comparison.rates)
    rows = tables.groups.filter(hidden).unique([*tidy.BLOCK, "group"], maintain_order=True)
    if rows.height:
        yield (
            f"Some numbers are not shown for {_groups(rows)}: each is under {options.min_count}, "
            "or would give such a count away. These groups were tested like the others, but in a "
            "small one a large gap can go unseen."
        )


def _pooled_unevenly(groups: pl.DataFrame, pools: Pools) -> bool:
    """Whether some group is in two rows of a block, as when pooled tables are added up."""
    is_pool = pl.col("group").is_in(pl.Series([*pools], dtype=pl.String).implode())
    for _, rows in tidy.blocks(groups.filter(is_pool.any().over(tidy.BLOCK))):
        members = [
            member for label in rows["group"].unique() for member in pools.get(label, [label])
        ]
        if len(set(members)) < len(members):
            return True
    return False
