"""`polars-fair choose-thresholds`: find the cheapest threshold that keeps the gaps small."""

from dataclasses import replace
from typing import Any

import polars as pl

from polars_fair.cli.command import FAILED, SUCCESS, Arguments, Command, arguments_in, exact_labels
from polars_fair.cli.delivery import deliver
from polars_fair.cli.hiding import hidden_in
from polars_fair.cli.inputs import counts_of_scores, counts_table, in_strata_kept
from polars_fair.cli.options import BLANKED_TABLE, INPUT
from polars_fair.cli.process import tell, width
from polars_fair.cli.views.choose_thresholds import choice_view, stopped_view
from polars_fair.errors import FairnessError, dashed, for_command
from polars_fair.formats.opening import open_counts
from polars_fair.formats.scores import SCORES
from polars_fair.formats.stored import Collected
from polars_fair.options import OPTIONS, command_line
from polars_fair.options.declaring import Option
from polars_fair.options.tables import Checking, Choosing, Comparing
from polars_fair.privacy.results import blanked_choice
from polars_fair.remedies.constraints import resolve_goal
from polars_fair.request.grid import bucket_edges
from polars_fair.request.scores import PROBABILITIES

_MARGIN = Option(
    "The margin that makes the constraints hold on new patients, or none.",
    command_line.LEVEL,
    name="confidence",
    default=0.95,
    heading=Choosing.heading,
)
_THRESHOLD_DEFAULT_HELP = "By default, every hundredth of the score's range."


def _run(arguments: Arguments) -> int:
    options: dict[str, Any] = {"tolerance": None, "metrics": None, "confidence": _MARGIN.default}
    options |= arguments_in(arguments, Checking, Comparing)
    goal = resolve_goal(Choosing.of(arguments), **options)
    if "counts" not in arguments and "y_score" in arguments and "threshold" not in arguments:
        ends = arguments.get("score_range", PROBABILITIES)
        arguments = {**arguments, "threshold": _hundredths(*ends)}
    sweep = counts_table(arguments, needs_outcomes=True)
    if sweep.kind is SCORES and sweep.frame.height:
        low, high = sweep.frame["range_low", "range_high"].row(0)
        # A clustered score table can be cut only at the edges of its coarse bins.
        cuts = bucket_edges((low, high)) if sweep.bucketed else _hundredths(low, high)
        sweep = counts_of_scores(sweep, cuts, arguments)
    # The search needs NumPy, which the other commands can start without.
    from polars_fair.remedies.choice import choose

    exact = exact_labels(arguments)
    try:
        chosen = choose(
            open_counts(sweep, arguments.get("by"), exact_labels=exact), goal, exact_labels=exact
        )
    except FairnessError as error:
        lines = [*for_command(error.wording).splitlines(), *stopped_view(error.table, width())]
        if "min_count" in arguments and error.table["nearest"].count():
            # The nearest achievable value is one group's rate, which could reveal a small count.
            obstacles = ", ".join(
                map(dashed, error.table["constraint"].drop_nulls().unique().sort())
            )
            blank = "The nearest value is left blank, to protect a small count."
            lines = [f"No threshold will do: {obstacles} is in the way. {blank}"]
        for line in lines:
            tell(line)
        return FAILED
    if "min_count" in arguments:
        at_chosen = _at_chosen(in_strata_kept(sweep, arguments), chosen)
        chosen = blanked_choice(chosen, hidden_in(at_chosen, chosen, arguments))
    deliver(arguments, chosen, sweep.frame, lambda: choice_view(chosen, width()))
    return SUCCESS


def _at_chosen(sweep: Collected, chosen: pl.DataFrame) -> Collected:
    """The sweep's rows at the chosen thresholds, without the `threshold` column."""
    keys = [pl.selectors.by_name(name) for name in chosen.columns[: chosen.columns.index("n")]]
    rows = sweep.frame.join(chosen, on=keys, how="semi", nulls_equal=True)
    return replace(sweep, frame=rows.drop("threshold"))


def _hundredths(low: float, high: float) -> list[float]:
    return [float(f"{low + (high - low) * step / 100:.12g}") for step in range(1, 100)]


COMMAND = Command(
    name="choose-thresholds",
    summary="find the cheapest threshold that keeps the gaps within a tolerance",
    examples=[
        "extract.csv --y-true surgery --y-score risk --sensitive race --miss-cost 4 "
        "--tolerance equalized_odds=0.1 --at-least tpr=0.6"
    ],
    options=[
        *(
            replace(o, help=f"{o.help} {_THRESHOLD_DEFAULT_HELP}") if o.name == "threshold" else o
            for o in INPUT
        ),
        *Choosing.options(),
        *(replace(OPTIONS[name], heading=Choosing.heading) for name in ("tolerance", "metrics")),
        _MARGIN,
        *BLANKED_TABLE,
    ],
    required=["miss_cost"],
    run=_run,
)
