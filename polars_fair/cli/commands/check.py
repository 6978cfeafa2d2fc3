"""`polars-fair check`: hold gaps and rates to their limits, and say so in the exit code."""

from collections.abc import Sequence

from polars_fair.cli.command import FAILED, SUCCESS, UNDECIDED, Arguments, Command
from polars_fair.cli.delivery import deliver
from polars_fair.cli.hiding import hidden_in
from polars_fair.cli.inputs import counts_table, table_to_compare
from polars_fair.cli.options import BLANKED_TABLE, EXAMPLE, GATE_COMPARING, GATE_CONFIDENCE, INPUT
from polars_fair.cli.process import tell, width
from polars_fair.cli.views.check import check_view, failing_places, verdicts_line
from polars_fair.cli.views.terminal import wrapped
from polars_fair.comparing.bounds import Bound, resolve_bounds
from polars_fair.comparing.comparison import resolve_comparison
from polars_fair.comparing.tolerances import gaps_named
from polars_fair.errors import bad_argument, for_command
from polars_fair.formats.opening import open_table
from polars_fair.formats.stored import Collected
from polars_fair.formats.verdicts import FAIL
from polars_fair.gate import excluded
from polars_fair.gate.check import checked
from polars_fair.gate.enforce import allowed_verdicts, objections, unchecked
from polars_fair.lazy.collecting import collect
from polars_fair.metrics import SELECTION_RATE
from polars_fair.options.tables import Bounding, Checking, Comparing
from polars_fair.privacy.results import blanked_verdicts

_TOO_FEW = "No gap is clearly beyond the tolerance, but not all could be shown to be within it."
_TOO_FEW_FOR_BOUNDS = "No limit is clearly broken, but not all could be shown to be met."


def _run(arguments: Arguments) -> int:
    bounding = Bounding.of(arguments)
    bounds = resolve_bounds(bounding)
    if "tolerance" not in arguments and not bounds:
        raise bad_argument(
            "tolerance",
            "is needed, or else --at-least or --at-most, as an option or as a key of the "
            "configuration file.",
        )
    named_metrics = gaps_named(arguments.get("tolerance"))
    arguments = {
        "confidence": GATE_CONFIDENCE.default,
        **({"metrics": named_metrics} if named_metrics else {}),
        **arguments,
    }
    gate = Checking.of(arguments)
    excluded.check_limit(gate.max_excluded)
    counts = _table_to_check(arguments, bounds)
    table = collect(
        checked(counts, arguments.get("by"), Comparing.of(arguments), gate, bounding), "in-memory"
    )
    code, outcome = SUCCESS, "PASSED"
    if objections(table, allowed_verdicts(gate.allow)):
        failed = (table["verdict"] == FAIL).any()
        code, outcome = (FAILED, "FAILED") if failed else (UNDECIDED, "NOT DECIDED")
    reasons = [for_command(reason) for reason in unchecked(table)]
    if code == UNDECIDED and not reasons:
        reasons = [_TOO_FEW_FOR_BOUNDS if bounds else _TOO_FEW]
    last_line = f"{outcome}: {verdicts_line(table)}."
    if "min_count" in arguments:
        table = blanked_verdicts(table, hidden_in(counts, table, arguments))
    elif excluded_summary := excluded.summary(open_table(counts, exact_labels=True)):
        last_line += f" {excluded_summary}"
    closing = [*reasons, *failing_places(table), last_line]

    def view() -> list[str]:
        lines = (line for text in closing for line in wrapped(text, width()))
        return [*check_view(table, width()), "", *lines]

    if not deliver(arguments, table, counts.frame, view):
        for text in closing:
            tell(text)
    return code


def _table_to_check(arguments: Arguments, bounds: Sequence[Bound]) -> Collected:
    """The counts or scores. With no tolerance, the limited rates say whether it needs outcomes."""
    if "tolerance" in arguments:
        return table_to_compare(arguments)
    resolve_comparison(Comparing.of(arguments))
    needs_outcomes = any(bound.rate != SELECTION_RATE for bound in bounds)
    return counts_table(arguments, needs_outcomes=needs_outcomes)


COMMAND = Command(
    name="check",
    summary="hold gaps to a tolerance and rates to their limits, and say so in the exit code",
    examples=[
        f"'extract/*.parquet' {EXAMPLE} --tolerance 0.1",
        "--counts store/ --at-least sensitivity=0.7 --at-most fpr=0.3",
    ],
    options=[*INPUT, *GATE_COMPARING, *Checking.options(), *Bounding.options(), *BLANKED_TABLE],
    run=_run,
)
