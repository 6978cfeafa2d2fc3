"""The rates and gaps behind a report, which all come from one counts table.

Tests and verdicts are made on the groups as they are. Only then are small counts blanked.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_fair.comparing.comparison import compared
from polars_fair.comparing.rates import rates_of
from polars_fair.display import tidy
from polars_fair.formats.comparison import COMPARISON_COLUMNS, GATE_MODEL
from polars_fair.formats.counts import COUNTS
from polars_fair.formats.opening import open_counts
from polars_fair.formats.pools import Pools, pools_in
from polars_fair.formats.results import RATE_COLUMNS
from polars_fair.formats.stored import Collected
from polars_fair.gate.excluded import is_too_many
from polars_fair.gate.verdicts import judged
from polars_fair.lazy.collecting import collect
from polars_fair.metrics import CELLS, PREVALENCE, Metric, Rate
from polars_fair.privacy.hidden import HiddenMarks, blank, rate_is_hidden, size_is_hidden
from polars_fair.privacy.hiding import Disclosure, hide, with_patients
from polars_fair.report import protection
from polars_fair.report.inputs import ReportInputs
from polars_fair.report.options import ReportOptions
from polars_fair.report.protection import SET
from polars_fair.report.ranking import with_ranks
from polars_fair.report.standings import with_rank, with_standing
from polars_fair.stats.design import GroupTotals

_SIDES = ("_1", "_2")


@dataclass(frozen=True)
class ReportTables:
    """The tables of a report, with the hidden numbers blank.

    Attributes:
        groups: Each group's rates.
        overall: Those of each series.
        differences: For each pair and rate: both sides' `share`, `hits` and `rows`, the `diff` with
            its limits, whether it is `clear`, and the columns of `with_ranks`.
        pairs: For each pair and metric: `value`, its limits, any `tolerance` and `verdict`, its
            `standing` and its `rank`.
        thinned: The groups that lost too many rows to exclusion.
        hidden: What is hidden of each group.
        showing: How that was decided.
        excluded: How many rows were, in all.
        most_excluded: The largest share of any stratum.
        overlapping: Whether patients who return were counted as new ones.
        same_patients: Whether every attribute and model covers the same patients.
        pools: The members of each group that is a pool, by its label.
    """

    groups: pl.DataFrame
    overall: pl.DataFrame
    differences: pl.DataFrame
    pairs: pl.DataFrame
    thinned: pl.DataFrame
    hidden: HiddenMarks
    showing: Disclosure
    design: GroupTotals
    strata: Sequence[str]
    excluded: int
    most_excluded: float
    overlapping: bool
    same_patients: bool
    pools: Pools

    @property
    def unit(self) -> str:
        """What a row is called."""
        return "visit" if self.design.clustered else "patient"


def gather(sources: ReportInputs, brief: ReportOptions) -> ReportTables:
    """Pool the periods, work out the rates and the gaps, and blank what may not be shown."""
    kept = [name for name in sources.counts.strata if not brief.watch or name != brief.watch.over]
    source = sources.counts if sources.pooled is None else sources.pooled
    table = open_counts(source, kept, exact_labels=True)
    counts = table.collected("in-memory")
    left_out, variant = pl.col("excluded").sum(), [*table.variants, "attribute"]
    share = (left_out / (left_out + pl.col("n").sum())).fill_nan(0)
    # Each attribute of each model covers all the rows once.
    totals = table.plan.select(all=left_out.over(variant).max(), most=share.over(table.keys).max())
    excluded, most = collect(totals.fill_null(0), "in-memory").row(0)
    overlap = sources.overlap * (source.most_strata_pooled(kept) if table.overlapping else 1)
    scores_are_pooled = sources.scores is not None and {*kept} - {*sources.scores.strata}
    showing = Disclosure(
        brief.min_count,
        ["stratum"],
        against_rest=brief.comparison.pairing.mode == "rest",
        pooled_over=["stratum"] if scores_are_pooled else [],
        same_score=sources.same_score,
    )
    groups = _with_cells(counts, brief, overall=False)
    hidden = hide(with_patients(groups, counts.frame, overlap), showing)
    whole = _with_cells(
        replace(counts, frame=counts.frame.drop(pl.selectors.by_name(kept))), brief, overall=True
    )
    groups = _in_own_order(groups, sources)
    rough = protection.with_rough_numbers(groups, hidden, brief.min_count)
    differences, pairs = _compared(counts, rough, hidden, brief)
    if not sources.thresholded:
        differences, pairs = differences.clear(), pairs.clear()
    sizes = groups.group_by(SET).agg(pl.col("n").sum()).select("stratum", "n")
    return ReportTables(
        protection.blanked_groups(rough, hidden.of_groups(groups)),
        protection.blanked_groups(whole, hidden.of_everyone(whole)),
        differences,
        pairs,
        _thinned(groups, hidden, brief),
        hidden,
        showing,
        GroupTotals(pl.col, table.values),
        kept,
        excluded,
        most,
        overlapping=overlap > 1,
        same_patients=sizes.n_unique() == groups["stratum"].n_unique(),
        pools=pools_in(table.plan),
    )


def _thinned(groups: pl.DataFrame, hidden: HiddenMarks, brief: ReportOptions) -> pl.DataFrame:
    left_out, counted = pl.col("excluded"), pl.col("n")
    too_many = is_too_many(left_out, counted, brief.gate.max_excluded)
    # That a tiny group lost most of its rows is itself a small count.
    rows = groups.filter(too_many if brief.protected else too_many | (left_out > counted))
    rows = rows.sort("excluded", descending=True, maintain_order=True)
    rows = rows.unique([*tidy.BLOCK, "group"], keep="first", maintain_order=True)
    marks = hidden.of_groups(rows)
    rows = rows.select(*tidy.BLOCK, "group", "n", "excluded")
    return blank(rows, ["n", "excluded"], size_is_hidden(marks) | marks["excluded"])


def _with_cells(counts: Collected, brief: ReportOptions, *, overall: bool) -> pl.DataFrame:
    table = open_counts(counts, overall=overall, exact_labels=True)
    shares = collect(rates_of(table, brief.confidence), "in-memory")
    both = shares.hstack(collect(table.plan.select(CELLS), "in-memory"))
    both = both.filter(pl.col("attribute").is_null()) if overall else both
    return protection.with_fractions(tidy.tidy(both, [*RATE_COLUMNS, *COUNTS.columns]))


def _in_own_order(groups: pl.DataFrame, sources: ReportInputs) -> pl.DataFrame:
    places = (
        pl.when(pl.col("attribute") == name).then(
            pl.col("group").cast(pl.Enum(order), strict=False).to_physical().cast(pl.Int64)
        )
        for name, order in sources.order.items()
    )
    place = pl.coalesce(*places, pl.int_range(pl.len()) + 2**32)
    return groups.sort(pl.struct(SET).rle_id(), place)


def _compared(
    counts: Collected, groups: pl.DataFrame, hidden: HiddenMarks, brief: ReportOptions
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each rate is tested by itself, and all of those tests are one family."""
    table, comparison = open_counts(counts, exact_labels=True), brief.comparison
    singly = replace(
        comparison,
        metrics=tuple(Metric(f"on_{rate.name}", "", (rate,)) for rate in comparison.rates),
        options=replace(comparison.options, parts=True, simultaneous=False),
    )
    facts = [
        f"{r.name}{own}{s}" for r in singly.rates for own in ("", "_hits", "_rows") for s in _SIDES
    ]
    facts += ["mirror", *(PREVALENCE.name + side for side in _SIDES)]
    tested = collect(compared(table, singly, *facts), "in-memory")
    tested = tidy.named_pairs(tidy.tidy(tested, [*singly.columns, *facts])).with_columns(
        all_known=pl.col("group_1").is_null() & (comparison.pairing.mode == "rest")
    )
    clear = {
        rate: (pl.col(f"on_{rate.name}_p") < comparison.alpha).fill_null(False)
        for rate in singly.rates
    }
    differences = with_ranks(
        pl.concat(_difference(tested, rate, own) for rate, own in clear.items()), groups
    )
    blanked = (
        _with_rough(protection.blanked_differences(own, hidden, rate), groups, rate, hidden)
        for rate in clear
        for own in [differences.filter(rate=rate.name)]
    )
    by_rate = tested.select(own.alias(rate.name) for rate, own in clear.items())
    result = collect(compared(table, comparison), "in-memory")
    return pl.concat(blanked), _pairs(result, by_rate, hidden, brief)


def _pairs(
    result: pl.DataFrame, clear: pl.DataFrame, hidden: HiddenMarks, brief: ReportOptions
) -> pl.DataFrame:
    """Stack a comparison by metric. `clear` says, for each of its rows, which rates differ."""
    verdicts = None
    if brief.gate.tolerance is not None:
        verdicts = collect(judged(result, brief.gate, brief.evidence), "in-memory")
    wide, stacked = tidy.named_pairs(tidy.tidy(result, COMPARISON_COLUMNS)), []
    marks = hidden.of_pairs(wide)
    for metric in brief.comparison.metrics:
        rows = wide.with_columns(
            clear.select(clear=pl.any_horizontal(rate.name for rate in metric.parts))["clear"],
            **tidy.measure(wide, metric.name),
            metric=pl.lit(metric.name),
            tolerance=pl.lit(None, pl.Float64),
            verdict=pl.lit(None, pl.String),
        )
        if verdicts is not None and (own := verdicts.filter(metric=metric.name)).height:
            rows = rows.with_columns(own["tolerance", "verdict", "low", "high"])
        is_hidden = rate_is_hidden(marks, *metric.parts)
        rows = protection.blanked_pairs(with_standing(rows, is_hidden), is_hidden)
        # A table of parts shows every rate, whichever metric's row it is made from.
        for rate in brief.comparison.rates:
            is_hidden, parts = (
                rate_is_hidden(marks, rate),
                (f"{rate.name}_diff", f"{rate.name}_ratio"),
            )
            columns = [name for name in wide.columns if name.startswith(parts)]
            rows = blank(rows.with_columns(*(wide[name] for name in columns)), columns, is_hidden)
            rows = rows.with_columns(is_hidden.alias(f"{part}_hidden") for part in parts)
        stacked.append(rows)
    return with_rank(pl.concat(stacked))


def _difference(tested: pl.DataFrame, rate: Rate, clear: pl.Expr) -> pl.DataFrame:
    sides = {
        name + side: pl.col(rate.name + own + side)
        for name, own in (("share", ""), ("hits", "_hits"), ("rows", "_rows"))
        for side in _SIDES
    }
    limits = tidy.measure(tested, f"{rate.name}_diff")
    return tested.filter(~pl.col("mirror")).select(
        *SET,
        *tidy.PAIR,
        GATE_MODEL,
        pl.col("^(model|threshold|group_[12]|n_[12]|all_known|prevalence_[12])$"),
        **sides,
        rate=pl.lit(rate.name),
        diff=limits["value"],
        low=limits["low"],
        high=limits["high"],
        clear=clear,
    )


def _with_rough(
    rows: pl.DataFrame, groups: pl.DataFrame, rate: Rate, hidden: HiddenMarks
) -> pl.DataFrame:
    """Add `rough_1` and `rough_2`: each side's share, or else its rough one, if it has that."""
    for side in _SIDES:
        rough = pl.col(f"{rate.name}_rough").alias(f"rough{side}")
        own = groups.select(*SET, pl.col("group").alias(f"group{side}"), rough)
        own = own.clear() if hidden.against_rest and side == "_2" else own
        rows = rows.join(
            own, on=[*SET, f"group{side}"], how="left", nulls_equal=True, maintain_order="left"
        )
    return rows.with_columns(
        pl.coalesce(f"share{s}", f"rough{s}").alias(f"rough{s}") for s in _SIDES
    )
