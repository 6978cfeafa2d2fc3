"""What a report cannot tell, and what a reader must know before trusting or sharing it."""

from collections.abc import Callable, Iterator

import polars as pl

from polars_fair.display import tidy
from polars_fair.formats import model_states as states
from polars_fair.formats.comparison import GATE_MODEL
from polars_fair.formats.opening import OVERLAPPING
from polars_fair.formats.pools import Pools
from polars_fair.formats.text import NOBODY, Row
from polars_fair.metrics import AUROC_GAP, RATES, Rate
from polars_fair.privacy.pooling import USUAL_MIN_COUNT, is_small
from polars_fair.report import wording
from polars_fair.report.options import ReportOptions
from polars_fair.report.protection import SET
from polars_fair.report.selection import by_series
from polars_fair.report.tables import ReportTables
from polars_fair.report.wording import capital, counted, listed, points

_MOST_NAMED = 4
_LABEL = tidy.shown(pl.col("group"))
# A rate whose interval is wider than this says next to nothing.
_VAGUE = 0.3


def without_threshold(gaps: pl.DataFrame | None, brief: ReportOptions) -> Iterator[str]:
    """What a report on scores alone did not check, and the AUROC gap that it could have missed."""
    unused = ", and the tolerance was not checked" * (brief.gate.tolerance is not None)
    yield f"No threshold was given, so who is flagged or missed was not audited{unused}."
    if gaps is not None:
        pairs = gaps.filter(metric=AUROC_GAP).with_columns(
            reach="high", size=pl.min_horizontal("n_1", "n_2")
        )
        yield from _missed(pairs, "AUROC", "{:.3f}".format, "")


def cannot_tell(data: ReportTables, brief: ReportOptions) -> list[str]:
    """The gaps that could have been missed, and the groups that are too small to judge."""
    if data.differences.is_empty():
        return []
    errors = [rate for rate in brief.comparison.rates if rate.harm and rate.harm.is_error]
    lines = [*_unseen(data, [*errors, *brief.comparison.rates][0]), *_too_few(data, brief)]
    if alone := tidy.distinct(data.differences.filter(second=NOBODY)["attribute"]):
        where = " in some strata" * bool(data.strata)
        lines.append(
            f"By {listed(alone[:_MOST_NAMED])}, a group has nobody to be compared with{where}."
        )
    return lines


def measured(differences: pl.DataFrame) -> pl.DataFrame:
    """The differences that say something: they have a value, shown or not, and the model works."""
    says_nothing = pl.col(GATE_MODEL).is_in((*states.BROKEN, *states.UNANIMOUS_BY_CHANCE))
    return differences.filter(pl.col("diff").is_not_null() | pl.col("hidden"), ~says_nothing)


def _unseen(data: ReportTables, rate: Rate) -> Iterator[str]:
    """For each series, the attributes with no clear difference in its leading rate."""
    pairs = (
        measured(data.differences)
        .filter(rate=rate.name)
        .with_columns(
            reach=pl.max_horizontal(pl.col("low").abs(), pl.col("high").abs()),
            size=pl.min_horizontal("rows_1", "rows_2"),
        )
    )
    return _missed(pairs, rate.plain_title.lower(), points, " points")


def _missed(
    pairs: pl.DataFrame, what: str, shown: Callable[[float], str], unit: str
) -> Iterator[str]:
    """For the attributes with no `clear` pair, from each pair's `size` and interval's `reach`."""
    reach = pl.col("reach")
    quiet = pairs.filter(~pl.col("clear").any().over("series", "attribute")).drop_nulls("reach")
    widths = quiet.group_by("series", "attribute", maintain_order=True).agg(
        pl.col("^model$").first(), least=reach.get(pl.col("size").arg_max()), most=reach.max()
    )
    for who, rows in by_series(widths, 2):
        widest = (
            rows.group_by("attribute", maintain_order=True)
            .agg(pl.col("least", "most").max())
            .sort("least", descending=True, maintain_order=True)
        )
        spans = [
            f"{shown(least)}{unit} by {attribute}"
            + f" ({shown(most)} for its smaller groups)" * (most > least + 0.005)
            for attribute, least, most in widest.head(_MOST_NAMED).iter_rows()
        ]
        if (rest := widest[_MOST_NAMED:]).height:
            most = rest.select(pl.col("most").max()).item()
            spans.append(f"{shown(most)} by {counted(rest.height, 'other attribute')}")
        yield f"For {who}, a gap in {what} of up to {listed(spans)} could have been missed."


def thinned(data: ReportTables) -> list[str]:
    """The groups that the report may be wrong about, since many of their rows were excluded."""
    named = []
    for row in data.thinned.head(_MOST_NAMED).with_columns(label=_LABEL).iter_rows(named=True):
        if row["n"] is None:
            named.append(_group(row))
        else:
            named.append(f"{_group(row)} ({row['excluded']:,} of {row['excluded'] + row['n']:,})")
    if rest := data.thinned.height - len(named):
        named.append(counted(rest, "more group"))
    text = "Many or all records were excluded for {}, so a gap there may be hidden."
    return [text.format(listed(named))] if named else []


def broken_models(data: ReportTables, gaps: pl.DataFrame | None) -> list[str]:
    """What is wrong with each model that has no gap worth measuring, by its flags or its ranks."""
    found: dict[tuple[str, str], str] = {}
    for table in (data.pairs, *([] if gaps is None else [gaps.drop_nulls(GATE_MODEL)])):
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


def _too_few(data: ReportTables, brief: ReportOptions) -> Iterator[str]:
    vague = []
    for rate in (rate for rate in RATES if rate in brief.comparison.rates):
        width = (pl.col(f"{rate.name}_high") - pl.col(f"{rate.name}_low")).fill_null(1)
        sums = {name: pl.col(f"{rate.name}_{name}") for name in ("hits", "rows")}
        own = data.groups.filter(width > _VAGUE, ~pl.col(f"{rate.name}_hidden"))
        kind = {"title": rate.plain_title.lower(), "later": not (rate.harm and rate.harm.is_error)}
        vague.append(
            own.select(*SET, "group", "n", **sums, **{n: pl.lit(v) for n, v in kind.items()})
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
        more = [counted(rows.height - len(named), "more group")] * (rows.height > len(named))
        yield f"Too few to tell, so that any gap may be hidden: {listed([*named, *more])}."


def notices(data: ReportTables, brief: ReportOptions) -> list[str]:
    """Whatever qualifies every number."""
    groups, found = data.groups, [*_not_shown(data, brief)]
    if data.overlapping:
        found.append(f"{capital(OVERLAPPING)}.")
    if data.design.weighted:
        found.append("Rates use the sampling weights. Numbers of people are those of the sample.")
    if data.pools:
        found.append("Small groups were merged, which can hide a gap between them.")
    if _pooled_unevenly(groups, data.pools):
        found.append(
            "Some groups were merged in one source and not in another, so a group shown on its "
            "own may lack some of its patients. Merge small groups after adding sources up."
        )
    if not data.same_patients:
        found.append("The attributes or models were not all counted on the same patients.")
    counts = pl.col("^(tpr|fnr|fpr|tnr)_hits$", "excluded")
    if groups.select(is_small(counts, USUAL_MIN_COUNT).any()).item():
        found.append(
            f"This report shows counts from {brief.min_count} to {USUAL_MIN_COUNT - 1}. Check your "
            "data-use agreement before sharing it."
        )
    return found


def _not_shown(data: ReportTables, brief: ReportOptions) -> Iterator[str]:
    hidden = pl.any_horizontal(f"{rate.name}_hidden" for rate in brief.comparison.rates)
    rows = data.groups.filter(hidden).unique([*tidy.BLOCK, "group"], maintain_order=True)
    named = [*map(_group, rows.head(_MOST_NAMED).with_columns(label=_LABEL).iter_rows(named=True))]
    if rest := rows.height - len(named):
        named.append(counted(rest, "more group"))
    if named:
        yield (
            f"Some numbers are not shown for {listed(named)}: each is under {brief.min_count}, or "
            "would give such a count away. These groups were tested like the others, but in a "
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
