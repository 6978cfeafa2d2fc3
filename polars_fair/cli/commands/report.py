"""`polars-fair report`: write one HTML page for a review committee."""

from dataclasses import replace
from functools import partial

from polars_fair.cli.command import DEFINITION, SUCCESS, Arguments, Command, arguments_in
from polars_fair.cli.delivery import save_report
from polars_fair.cli.inputs import stored_table
from polars_fair.cli.options import BLANKED_TABLE, GATE_COMPARING, INPUT, output_option
from polars_fair.cli.rows import patient_rows
from polars_fair.formats.scores import SCORES
from polars_fair.options import command_line
from polars_fair.options.declaring import Option
from polars_fair.options.rows import Counting, Preparing, ReadOptions
from polars_fair.options.tables import Bounding, Checking, Comparing, Reporting, Watching
from polars_fair.options.values import as_list
from polars_fair.privacy.pooling import USUAL_MIN_COUNT
from polars_fair.report.inputs import from_rows, from_stored, resolve_rows
from polars_fair.report.options import resolve_report_options
from polars_fair.report.write import check_report_path

_REPORT_MIN_COUNT = replace(BLANKED_TABLE[-1], default=USUAL_MIN_COUNT)


def _run(arguments: Arguments) -> int:
    check_report_path(path := arguments["output"])
    options = arguments_in(arguments, Counting, Comparing, Checking, Bounding, Reporting, Watching)
    if "baseline" in options:
        options["baseline"] = _baselines(options["baseline"], "over" in options)
    report_options = resolve_report_options(options)
    if "counts" in arguments:
        table = stored_table(arguments)
        if table.kind is SCORES:
            configured = arguments.get(DEFINITION, {}).get("threshold")
            report_options = resolve_report_options({"threshold": configured, **options})
        inputs = from_stored(table, report_options)
    else:
        resolve = partial(resolve_rows, options=report_options)
        with patient_rows(arguments, resolve, ["y_true", "sensitive"]) as rows:
            inputs = from_rows(rows.request, report_options)
        inputs = replace(inputs, counts=rows.tidied(inputs.counts))
    others = {**arguments.get(DEFINITION, {}), **arguments_in(arguments, Preparing, ReadOptions)}
    # These may hold a key.
    others.pop("storage_options", None)
    save_report(
        inputs, report_options, path, [f"{name}={value!r}" for name, value in others.items()]
    )
    return SUCCESS


def _baselines(words: list[str], watching: bool) -> object:
    found = [int(word) if word.isdecimal() and watching else word for word in as_list(words)]
    return found[0] if len(found) == 1 else found


COMMAND = Command(
    name="report",
    summary="write one HTML page for a review committee",
    examples=["extract.csv --y-true y --y-pred flag --sensitive race --output audit.html"],
    options=[
        *INPUT,
        *GATE_COMPARING,
        *(option for option in Checking.options() if option.name != "allow"),
        *Bounding.options(),
        output_option("The .html file to write.", command_line.OUTPUT, name="output"),
        *(
            _REPORT_MIN_COUNT if option.name == "min_count" else option
            for option in Reporting.options()
        ),
        Option(
            "The model that the others are compared with. Or, with --over, how many periods are "
            "the reference. It takes one of each.",
            command_line.many("MODEL|N"),
            name="baseline",
            heading=Comparing.heading,
        ),
        *(option for option in Watching.options() if option.name not in ("baseline", "levels")),
        *ReadOptions.options(),
    ],
    required=["output"],
    run=_run,
)
