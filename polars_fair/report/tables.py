"""The rates and gaps behind a report, which all come from one counts table.

Tests and verdicts are made on the groups as they are. Only then are small counts blanked.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_fair.comparing.rates import rates_of
from polars_fair.display import tidy
from polars_fair.formats.counts import COUNTS, EXCLUDED_CASES
from polars_fair.formats.exclusion import is_too_many
from polars_fair.formats.opening import open_counts
from polars_fair.formats.pools import Pools, pools_in
from polars_fair.formats.results import RATE_COLUMNS
from polars_fair.formats.stored import Collected
from polars_fair.formats.verdicts import BOUND
from polars_fair.gate.check import checked
from polars_fair.lazy.collecting import collect
from polars_fair.metrics import CELLS
from polars_fair.privacy.hidden import HiddenMarks, blank, size_is_hidden
from polars_fair.privacy.hiding import Disclosure, hide, with_patients
from polars_fair.privacy.results import NUMBERS_HIDDEN, blanked_verdicts
from polars_fair.report import protection
from polars_fair.report.inputs import ReportInputs
from polars_fair.report.options import ReportOptions
from polars_fair.report.pairs import compared_groups
from polars_fair.report.protection import BLOCK_AND_SERIES
from polars_fair.stats.design import GroupTotals, with_design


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
        checks: The result of `check`, or None if no limit was set. A floor's row has a `bound`.
        counts: The counts that all this comes from. Nothing in them is blank.
        alpha: The chance of a false finding among the pairs. A search for subgroups has as much.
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
    checks: pl.DataFrame | None
    counts: Collected
    alpha: float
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
    kept = [name for name in inputs.counts.strata if name not in options.pooled_strata]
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
    alpha = (1 - options.confidence) / (2 if inputs.search else 1)
    checks = _checks(inputs, kept, options) if inputs.thresholded else None
    differences, pairs = compared_groups(
        inputs.counts, counts, rough, hidden, checks, alpha, options
    )
    if not inputs.thresholded:
        differences, pairs = differences.clear(), pairs.clear()
    sizes = groups.group_by(BLOCK_AND_SERIES).agg(pl.col("n").sum()).select("stratum", "n")
    return ReportTables(
        protection.blanked_groups(rough, hidden.of_groups(groups)),
        protection.blanked_groups(whole, hidden.of_everyone(whole)),
        differences,
        pairs,
        None if checks is None else _blanked_checks(checks, hidden),
        counts,
        alpha,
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


def check_by(inputs: ReportInputs, strata: Sequence[str], options: ReportOptions) -> pl.DataFrame:
    """What `check` gives with the same arguments."""
    asked = replace(options.asked, parts=False, ratios=False, exact_labels=options.exact_labels)
    return collect(
        checked(inputs.counts, strata, asked, options.gate, options.bounding), "in-memory"
    )


def _checks(
    inputs: ReportInputs, strata: Sequence[str], options: ReportOptions
) -> pl.DataFrame | None:
    if not options.has_limits:
        return None
    result = check_by(inputs, strata, options)
    own = result.columns[result.columns.index("attribute") :]
    rows = tidy.named_pairs(tidy.tidy(result, own))
    absent = {BOUND: pl.String, "low": pl.Float64, "high": pl.Float64}
    return rows.with_columns(pl.lit(None, t).alias(n) for n, t in absent.items() if n not in own)


def _blanked_checks(checks: pl.DataFrame, hidden: HiddenMarks) -> pl.DataFrame:
    beyond = (pl.col("value") - pl.col("tolerance")).abs()
    margins = (pl.col(end) - pl.col("tolerance") for end in ("low", "high"))
    clearly = pl.min_horizontal(margin.abs() for margin in margins).fill_null(beyond)
    # The order is settled before any number is blank.
    ordered = checks.sort(clearly, descending=True, nulls_last=True, maintain_order=True)
    return blanked_verdicts(ordered, hidden).rename({NUMBERS_HIDDEN: "hidden"})
