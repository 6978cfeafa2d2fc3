"""Get the table that a command works on, from patient rows or from stored counts."""

from dataclasses import replace

from polars_fair.cli import stores
from polars_fair.cli.command import DEFINITION, Arguments, exact_labels
from polars_fair.cli.paths import input_paths
from polars_fair.cli.process import progress
from polars_fair.cli.rows import patient_rows
from polars_fair.cli.usage import ALREADY_COUNTED, check_usage
from polars_fair.comparing.comparison import resolve_comparison
from polars_fair.comparing.tolerances import tolerances
from polars_fair.counting.counts import count
from polars_fair.counting.score_counts import count_scores
from polars_fair.errors import InputError
from polars_fair.formats.opening import open_scores
from polars_fair.formats.scores import SCORES
from polars_fair.formats.stored import Collected
from polars_fair.gate.check import score_gap
from polars_fair.options.tables import Comparing
from polars_fair.options.values import Thresholds
from polars_fair.privacy.pooling import with_small_groups_pooled
from polars_fair.request.binning import resolve_score_request
from polars_fair.request.resolve import resolve_request
from polars_fair.scores.thresholds import counts_at
from polars_fair.storage.read import merged, read_tables


def counts_table(arguments: Arguments, *, needs_outcomes: bool = False) -> Collected:
    """The counts of the rows, or the stored counts, which may have more strata than `--by`.

    A stored score table is cut at the threshold, and stays a score table if there is none.
    """
    if "counts" not in arguments:
        needed = ["y_true", "sensitive"] if needs_outcomes else ["sensitive"]
        with patient_rows(arguments, resolve_request, needed) as rows:
            table = count(rows.request).collected()
        return rows.tidied(table)
    table = stored_table(arguments)
    threshold = arguments.get("threshold", arguments.get(DEFINITION, {}).get("threshold"))
    if table.kind is SCORES and threshold is not None:
        return counts_of_scores(table, threshold, arguments)
    return table


def score_table(arguments: Arguments) -> Collected:
    """The score table of the rows, or whichever table is stored."""
    if "counts" in arguments:
        return stored_table(arguments)
    with patient_rows(arguments, resolve_score_request, ["y_true", "y_score", "sensitive"]) as rows:
        table = count_scores(rows.request).collected()
    return rows.tidied(table)


def table_to_compare(arguments: Arguments) -> Collected:
    """The counts or the scores, whichever the metrics need. The options are checked first."""
    options = Comparing.of(arguments)
    if gap := score_gap(options.metrics):
        if "threshold" in arguments:
            message = f"{gap} compares the scores themselves. Ask for it with no --threshold."
            raise InputError(message, argument="metrics")
        resolve_comparison(replace(options, metrics=None))
        return score_table(arguments)
    comparison = resolve_comparison(options)
    # With `--counts` but no `--threshold` or `--metrics`, the metrics depend on whether the files
    # hold counts or scores. So the tolerance cannot be checked until they are read.
    metrics_known = "counts" not in arguments or "threshold" in arguments or "metrics" in arguments
    if metrics_known and "tolerance" in arguments:
        tolerances(arguments["tolerance"], [metric.name for metric in comparison.metrics])
    return counts_table(arguments, needs_outcomes=comparison.needs_outcomes)


def stored_table(arguments: Arguments) -> Collected:
    """The tables in `--counts`, added up."""
    check_usage(arguments)
    stored, cloud = arguments["counts"], arguments.get("storage_options")
    with input_paths(arguments) as paths:
        with progress("Counting"):
            if isinstance(stored, dict):
                table = read_tables(
                    {source: [paths[name] for name in stored[source]] for source in stored}, cloud
                )
            else:
                table = read_tables([paths[name] for name in stored], cloud)
        stores.refuse_other_definition(arguments, [*paths.values()])
    if "threshold" in arguments and table.kind is not SCORES:
        raise InputError(f"--threshold {ALREADY_COUNTED}")
    return table


def counts_of_scores(scores: Collected, threshold: Thresholds, arguments: Arguments) -> Collected:
    """The counts of a score table at some thresholds."""
    table = open_scores(scores, arguments.get("by"), exact_labels=exact_labels(arguments))
    return counts_at(table, threshold).collected("in-memory")


def in_strata_kept(counts: Collected, arguments: Arguments) -> Collected:
    """A table added up over the strata that `--by` leaves out."""
    return merged(counts, arguments.get("by"), exact_labels=exact_labels(arguments))


def pooled_if_asked(counts: Collected, arguments: Arguments) -> Collected:
    """The counts, with small groups merged under `--min-count`."""
    if "min_count" not in arguments:
        return counts
    min_count, exact = arguments["min_count"], exact_labels(arguments)
    return with_small_groups_pooled(
        in_strata_kept(counts, arguments), min_count, exact_labels=exact
    )
