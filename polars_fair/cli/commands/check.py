"""`polars-fair check`: hold every gap to a tolerance, and say so in the exit code."""

from polars_fair.cli.command import FAILED, SUCCESS, UNDECIDED, Arguments, Command
from polars_fair.cli.delivery import deliver
from polars_fair.cli.hiding import hidden_in
from polars_fair.cli.inputs import table_to_compare
from polars_fair.cli.options import BLANKED_TABLE, EXAMPLE, GATE_COMPARING, GATE_CONFIDENCE, INPUT
from polars_fair.cli.process import tell, width
from polars_fair.cli.views.check import check_view, verdicts_line
from polars_fair.cli.views.terminal import wrapped
from polars_fair.comparing.tolerances import gaps_named
from polars_fair.errors import for_command
from polars_fair.formats.opening import open_table
from polars_fair.formats.verdicts import FAIL
from polars_fair.gate import excluded
from polars_fair.gate.check import checked
from polars_fair.gate.enforce import allowed_verdicts, objections, unchecked
from polars_fair.lazy.collecting import collect
from polars_fair.options.tables import Checking, Comparing
from polars_fair.privacy.results import blanked_verdicts

_TOO_FEW = "No gap is clearly beyond the tolerance, but not all could be shown to be within it."


def _run(arguments: Arguments) -> int:
    named_metrics = gaps_named(arguments["tolerance"])
    arguments = {
        "confidence": GATE_CONFIDENCE.default,
        **({"metrics": named_metrics} if named_metrics else {}),
        **arguments,
    }
    gate = Checking.of(arguments)
    excluded.check_limit(gate.max_excluded)
    counts = table_to_compare(arguments)
    table = collect(
        checked(counts, arguments.get("by"), Comparing.of(arguments), gate), "in-memory"
    )
    code, outcome = SUCCESS, "PASSED"
    if objections(table, allowed_verdicts(gate.allow)):
        failed = (table["verdict"] == FAIL).any()
        code, outcome = (FAILED, "FAILED") if failed else (UNDECIDED, "NOT DECIDED")
    reasons = [for_command(reason) for reason in unchecked(table)]
    if code == UNDECIDED and not reasons:
        reasons = [_TOO_FEW]
    last_line = f"{outcome}: {verdicts_line(table)}."
    if "min_count" in arguments:
        table = blanked_verdicts(table, hidden_in(counts, table, arguments))
    elif excluded_summary := excluded.summary(open_table(counts, exact_labels=True)):
        last_line += f" {excluded_summary}"
    closing = [*reasons, last_line]

    def view() -> list[str]:
        lines = (line for text in closing for line in wrapped(text, width()))
        return [*check_view(table, width()), "", *lines]

    if not deliver(arguments, table, counts.frame, view):
        for text in closing:
            tell(text)
    return code


COMMAND = Command(
    name="check",
    summary="hold every gap to a tolerance, and say so in the exit code",
    examples=[f"'extract/*.parquet' {EXAMPLE} --tolerance 0.1"],
    options=[*INPUT, *GATE_COMPARING, *Checking.options(), *BLANKED_TABLE],
    required=["tolerance"],
    run=_run,
)
