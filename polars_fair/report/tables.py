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
from polars_fair.formats.counts import COUNTS, EXCLUDED_CASES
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
from polars_fair.report.protection import BLOCK_AND_SERIES
from polars_fair.report.ranking import with_ranks
from polars_fair.report.standings import with_rank, with_standing
from polars_fair.stats.design import GroupTotals, with_design

_SIDES = ("_1", "_2")


@dataclass(frozen=True)
class ReportTables:
    """The tables of a report, with the hidden numbers blank.

    Attributes:
        groups: Each group's rates.
        overall: The rates of all patients, for each series.
        differences: A row for each pair and rate. It has both sides' `share`, `hits` and `rows`,
            the `diff` with its limits, `clear`, and the columns that `with_ranks` adds.
        pairs: A row for each pair and metric. It has `value` with its limits, `tolerance`,
            `verdict`, `standing` and `rank`.
        heavily_excluded: The groups that lost too many rows to exclusion or, where `only_cases`
            is true, too many of their cases.
        hidden: What is hidden of each group.
        disclosure: The rules that decided what is hidden.
        design: Tells whether the rows are weighted or clustered.
        strata: The names of the strata, without the periods.
        excluded: How many rows were excluded in all.
        most_excluded: The largest share of rows excluded in any stratum.
        same_patients: Whether every attribute and model covers the same patients.
        pools: The members of each group that is a pool, by its label.
    """

    groups: pl.DataFrame
    overall: pl.DataFrame
    differences: pl.DataFrame
    pairs: pl.DataFrame
    heavily_excluded: pl.DataFrame
    hidden: HiddenMarks
    disclosure: Disclosure
    design: GroupTotals
    strata: Sequence[str]
    excluded: int
    most_excluded: float
    same_patients: bool
    pools: Pools

    @property
    def unit(self) -> str:
        """What a row is called."""
        return "visit" if self.design.clustered else "patient"


def gather(inputs: ReportInputs, options: ReportOptions) -> ReportTables:
    """Pool the periods, work out the rates and the gaps, and blank what may not be shown."""
    kept = [
        name for name in inputs.counts.strata if not options.watch or name != options.watch.over
    ]
    table = open_counts(inputs.counts, kept, exact_labels=True, known_parts=True)
    counts = table.collected("in-memory")
    left_out, variant = pl.col("excluded").sum(), [*table.variants, "attribute"]
    share = (left_out / (left_out + pl.col("n").sum())).fill_nan(0)
    # Each attribute of each model covers all the rows once.
    totals = table.plan.select(all=left_out.over(variant).max(), most=share.over(table.keys).max())
    excluded, most = collect(totals.fill_null(0), "in-memory").row(0)
    scores_are_pooled = inputs.scores is not None and {*kept} - {*inputs.scores.strata}
    disclosure = Disclosure(
        options.min_count,
        ["stratum"],
        against_rest=options.comparison.pairing.mode == "rest",
        pooled_over=["stratum"] if scores_are_pooled else [],
        same_score=inputs.same_score,
    )
    groups = _with_cells(counts, options, overall=False)
    patients = with_patients(open_counts(counts, exact_labels=True)).select(
        "^patients_(tp|fp|fn|tn)$"
    )
    hidden = hide(groups.hstack(patients.get_columns()), disclosure)
    whole = _with_cells(counts, options, overall=True)
    groups = _in_enum_order(groups, inputs)
    rough = protection.with_rough_numbers(groups, hidden, options.min_count)
    differences, pairs = _compared(counts, rough, hidden, options)
    if not inputs.thresholded:
        differences, pairs = differences.clear(), pairs.clear()
    sizes = groups.group_by(BLOCK_AND_SERIES).agg(pl.col("n").sum()).select("stratum", "n")
    return ReportTables(
        protection.blanked_groups(rough, hidden.of_groups(groups)),
        protection.blanked_groups(whole, hidden.of_everyone(whole)),
        differences,
        pairs,
        _heavily_excluded(groups, hidden, options),
        hidden,
        disclosure,
        GroupTotals(pl.col, table.values),
        kept,
        excluded,
        most,
        same_patients=sizes.n_unique() == groups["stratum"].n_unique(),
        pools=pools_in(table.plan),
    )


def _heavily_excluded(
    groups: pl.DataFrame, hidden: HiddenMarks, options: ReportOptions
) -> pl.DataFrame:
    left_out, counted = pl.col("excluded"), pl.col("n")
    too_many = is_too_many(left_out, counted, options.gate.max_excluded)
    # Saying that a tiny group lost most of its rows would reveal a small count. So that is added
    # only when the report hides nothing.
    too_many = too_many if options.protected else too_many | (left_out > counted)
    cases = pl.col("tp") + pl.col("fn")
    too_many_cases = is_too_many(pl.col(EXCLUDED_CASES), cases, options.gate.max_excluded)
    rows = groups.filter(too_many | too_many_cases).with_columns(only_cases=~too_many)
    rows = rows.sort("excluded", descending=True, maintain_order=True)
    rows = rows.unique([*tidy.BLOCK, "group"], keep="first", maintain_order=True)
    marks = hidden.of_groups(rows)
    rows = rows.select(*tidy.BLOCK, "group", "n", "excluded", "only_cases")
    return blank(rows, ["n", "excluded"], size_is_hidden(marks) | marks["excluded"])


def _with_cells(counts: Collected, options: ReportOptions, *, overall: bool) -> pl.DataFrame:
    table = open_counts(counts, [] if overall else None, overall=overall, exact_labels=True)
    shares = collect(rates_of(table, options.confidence), "in-memory")
    lost = pl.col(EXCLUDED_CASES) if EXCLUDED_CASES in table.values else pl.lit(None, pl.Int64)
    cells = with_design(table).plan.select(*CELLS, lost.alias(EXCLUDED_CASES))
    both = shares.hstack(collect(cells, "in-memory"))
    both = both.filter(pl.col("attribute").is_null()) if overall else both
    return protection.with_fractions(tidy.tidy(both, [*RATE_COLUMNS, *COUNTS.columns]))


def _in_enum_order(groups: pl.DataFrame, inputs: ReportInputs) -> pl.DataFrame:
    places = (
        pl.when(pl.col("attribute") == name).then(
            pl.col("group").cast(pl.Enum(order), strict=False).to_physical().cast(pl.Int64)
        )
        for name, order in inputs.order.items()
    )
    place = pl.coalesce(*places, pl.int_range(pl.len()) + 2**32)
    return groups.sort(pl.struct(BLOCK_AND_SERIES).rle_id(), place)


def _compared(
    counts: Collected, groups: pl.DataFrame, hidden: HiddenMarks, options: ReportOptions
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The `differences` and `pairs` of `ReportTables`.

    Each rate is tested by itself, and the p-values of all those tests are corrected together.
    """
    table, comparison = open_counts(counts, exact_labels=True), options.comparison
    rate_by_rate = replace(
        comparison,
        metrics=tuple(Metric(f"on_{rate.name}", "", (rate,)) for rate in comparison.rates),
        options=replace(comparison.options, parts=True, simultaneous=False),
    )
    extra_columns = [
        f"{rate.name}{suffix}{side}"
        for rate in rate_by_rate.rates
        for suffix in ("", "_hits", "_rows")
        for side in _SIDES
    ]
    extra_columns += ["mirror", *(PREVALENCE.name + side for side in _SIDES)]
    tested = collect(compared(table, rate_by_rate, *extra_columns), "in-memory")
    tested = tidy.named_pairs(
        tidy.tidy(tested, [*rate_by_rate.columns, *extra_columns])
    ).with_columns(against_rest=comparison.pairing.mode == "rest")
    clear = {
        rate: (pl.col(f"on_{rate.name}_p") < comparison.alpha).fill_null(False)
        for rate in rate_by_rate.rates
    }
    differences = with_ranks(
        pl.concat(_difference(tested, rate, is_clear) for rate, is_clear in clear.items()), groups
    )
    blanked = []
    for rate in clear:
        rows = protection.blanked_differences(differences.filter(rate=rate.name), hidden, rate)
        blanked.append(_with_rough(rows, groups, rate, hidden))
    by_rate = tested.select(is_clear.alias(rate.name) for rate, is_clear in clear.items())
    result = collect(compared(table, comparison), "in-memory")
    return pl.concat(blanked), _pairs(result, by_rate, hidden, options)


def _pairs(
    result: pl.DataFrame, clear: pl.DataFrame, hidden: HiddenMarks, options: ReportOptions
) -> pl.DataFrame:
    """A comparison, with a row for each pair and metric.

    Args:
        result: The comparison, with a row for each pair.
        clear: For each of those rows, a Boolean column for each rate: whether it clearly differs.
        hidden: What is hidden of each group.
        options: The report's options.
    """
    verdicts = None
    if options.gate.tolerance is not None:
        verdicts = collect(judged(result, options.gate, options.verdict_confidence), "in-memory")
    wide, stacked = tidy.named_pairs(tidy.tidy(result, COMPARISON_COLUMNS)), []
    marks = hidden.of_pairs(wide)
    for metric in options.comparison.metrics:
        rows = wide.with_columns(
            clear.select(clear=pl.any_horizontal(rate.name for rate in metric.parts))["clear"],
            **tidy.measure(wide, metric.name),
            metric=pl.lit(metric.name),
            against_rest=options.comparison.pairing.mode == "rest",
            tolerance=pl.lit(None, pl.Float64),
            verdict=pl.lit(None, pl.String),
        )
        if verdicts is not None and (metric_verdicts := verdicts.filter(metric=metric.name)).height:
            rows = rows.with_columns(metric_verdicts["tolerance", "verdict", "low", "high"])
        is_hidden = rate_is_hidden(marks, *metric.parts)
        rows = protection.blanked_pairs(with_standing(rows, is_hidden), is_hidden)
        # A table of parts shows every rate, whichever metric's row it is made from.
        for rate in options.comparison.rates:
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
        name + side: pl.col(rate.name + suffix + side)
        for name, suffix in (("share", ""), ("hits", "_hits"), ("rows", "_rows"))
        for side in _SIDES
    }
    limits = tidy.measure(tested, f"{rate.name}_diff")
    return tested.filter(~pl.col("mirror")).select(
        *BLOCK_AND_SERIES,
        *tidy.PAIR,
        GATE_MODEL,
        pl.col("^(model|threshold|group_[12]|n_[12]|against_rest|prevalence_[12])$"),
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
    """Add `rough_1` and `rough_2`: each side's share or, if that is hidden, any rough share."""
    for side in _SIDES:
        rough = pl.col(f"{rate.name}_rough").alias(f"rough{side}")
        rough_shares = groups.select(
            *BLOCK_AND_SERIES, pl.col("group").alias(f"group{side}"), rough
        )
        rough_shares = (
            rough_shares.clear() if hidden.against_rest and side == "_2" else rough_shares
        )
        rows = rows.join(
            rough_shares,
            on=[*BLOCK_AND_SERIES, f"group{side}"],
            how="left",
            nulls_equal=True,
            maintain_order="left",
        )
    return rows.with_columns(
        pl.coalesce(f"share{s}", f"rough{s}").alias(f"rough{s}") for s in _SIDES
    )
