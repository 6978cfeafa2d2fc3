"""The commands. Each is one declaration, on the function that runs it and gives its exit code."""

from functools import partial
from pathlib import Path

from polars_fair import flags
from polars_fair.cli import demo, views
from polars_fair.cli.comparing import comparison_of, score_gap
from polars_fair.cli.delivery import deliver, save_report
from polars_fair.cli.inputs import counted, opened
from polars_fair.cli.parser import Arguments, Command, picked
from polars_fair.cli.process import tell, width
from polars_fair.cli.terminal import wrapped
from polars_fair.errors import FairnessError, InputError
from polars_fair.flags import choice, one
from polars_fair.options import OPTIONS, Checking, Comparing, Counting, ReadOptions, Reporting
from polars_fair.score_api import score_metrics
from polars_fair.scores.stored import score_types
from polars_fair.sections import Option
from polars_fair.storage.read import merged, open_table
from polars_fair.tables import excluded
from polars_fair.tables.enforce import enforce, unchecked
from polars_fair.tables.stored import format_types

SUCCESS, FAILED, BAD_INPUT, UNDECIDED = 0, 1, 2, 3

_FILES = Option("Patient rows: files, folders, globs, - for stdin.", flags.FILES, name="files")
_STORED = Option("Stored counts or scores, instead of rows.", flags.COUNTS_FILES, name="counts")
_INPUT = (_FILES, _STORED, *Counting.options())
_EXAMPLE = "--y-true surgery --y-score risk --threshold 0.2 --sensitive race"
_output = partial(Option, heading=Reporting.heading)
_TABLE = (
    _output("What to print. By default a table.", choice(("table", "csv", "json")), name="format"),
    _output("Write a .csv, .json or .parquet file instead.", one("PATH"), name="output"),
    OPTIONS["min_count"],
    *ReadOptions.options(),
)


@Command(
    "audit",
    "compare groups of patients, pair by pair",
    [f"extract.csv {_EXAMPLE} sex --versus rest", "--counts leeds=a.parquet york=b.parquet"],
    [*_INPUT, *Comparing.options(), *_TABLE],
)
def _audit(arguments: Arguments) -> int:
    counts = counted(arguments, scores=bool(score_gap(arguments)))
    comparison = comparison_of(counts, arguments)
    deliver(arguments, comparison, counts, lambda: views.audit_view(comparison, counts, width()))
    return SUCCESS


@Command(
    "counts",
    "count each group, to store or to share with other sites",
    ["site_a.csv --y-true y --y-pred flag --sensitive race --output a.parquet"],
    [*_INPUT, *_TABLE],
)
def _counts(arguments: Arguments) -> int:
    counts = merged(counted(arguments), arguments.get("by"))
    format_types(counts.schema)
    deliver(arguments, counts, counts, lambda: views.counts_view(counts, width()))
    return SUCCESS


@Command(
    "scores",
    "count each group in fine bins of the score, for AUROC and any later threshold",
    ["site_a.csv --y-true y --y-score risk --sensitive race --output a.parquet"],
    [
        *(_FILES, _STORED),
        *(option for option in Counting.options() if "a score table" in option.on),
        *(option for option in _TABLE if option.name != "min_count"),
    ],
)
def _scores(arguments: Arguments) -> int:
    table = merged(counted(arguments, scores=True), arguments.get("by"))
    score_types(table.schema)

    def view() -> list[str]:
        return views.scores_view(score_metrics(table, confidence=0.95), table, width())

    deliver(arguments, table, table, view)
    return SUCCESS


@Command(
    "check",
    "hold every gap to a tolerance, and say so in the exit code",
    [f"'extract/*.parquet' {_EXAMPLE} --tolerance 0.1 --confidence 0.95"],
    [*_INPUT, *Comparing.options(), *Checking.options(), *_TABLE],
    required=["tolerance"],
)
def _check(arguments: Arguments) -> int:
    counts = counted(arguments, scores=bool(score_gap(arguments)))
    comparison = comparison_of(counts, arguments)
    try:
        checked = enforce(comparison, **picked(arguments, Checking))
        code, outcome = SUCCESS, "PASSED"
    except FairnessError as error:
        checked = error.table
        failed = (checked["verdict"] == "fail").any()
        code, outcome = (FAILED, "FAILED") if failed else (UNDECIDED, "NOT DECIDED")
    verdicts = f"{outcome}: {views.verdicts_line(checked)}."
    left_out = excluded.summary(open_table(counts))
    summary = " ".join([verdicts, *unchecked(checked), left_out]).rstrip()

    def view() -> list[str]:
        return [*views.check_view(checked, counts, width()), "", *wrapped(summary, width())]

    if not deliver(arguments, checked, counts, view):
        tell(summary)
    return code


@Command(
    "report",
    "write one HTML page for a review committee",
    ["extract.csv --y-true y --y-pred flag --sensitive race --min-count 11 --output audit.html"],
    [
        *_INPUT,
        *Comparing.options(),
        OPTIONS["tolerance"],
        _output("The .html file to write.", flags.REPORT_PATH, name="output"),
        *Reporting.options(),
        *ReadOptions.options(),
    ],
    required=["output"],
)
def _report(arguments: Arguments) -> int:
    if Path(path := arguments["output"]).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is HTML. End --output in .html, not {path!r}.")
    options = picked(arguments, Comparing, Checking, Reporting)
    with opened(arguments) as (rows, counts):
        # Of the options on rows, stored counts are left with only --by.
        options |= picked(arguments, Counting)
        if rows is None:
            options.pop("threshold", None)
        save_report(counts if rows is None else rows, path, options)
    return SUCCESS


@Command(
    "demo",
    "audit a synthetic glaucoma cohort",
    ["--report demo.html"],
    [Option("Also write the HTML report.", one("PATH"), name="report")],
)
def _demo(arguments: Arguments) -> int:
    demo.run(arguments.get("report"))
    return SUCCESS
