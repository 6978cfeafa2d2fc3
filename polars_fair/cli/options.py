"""The options that several commands share."""

from dataclasses import replace
from functools import partial

from polars_fair.options import OPTIONS, Counting, Preparing, ReadOptions, Reporting, command_line
from polars_fair.options.command_line import choice
from polars_fair.options.database import InDatabase
from polars_fair.options.declaring import Option
from polars_fair.options.tables import Comparing
from polars_fair.stats.normal import USUAL_CONFIDENCE

FILES = Option(
    "Patient rows: files, folders, globs, - for stdin.", command_line.FILES, name="files"
)
STORED = Option(
    "Stored counts or scores, instead of rows.", command_line.COUNTS_FILES, name="counts"
)
ROWS = (FILES, *InDatabase.options())
INPUT = (*ROWS, STORED, *Counting.options(), *Preparing.options())
EXAMPLE = "--y-true surgery --y-score risk --threshold 0.2 --sensitive race"
output_option = partial(Option, heading=Reporting.heading)
TABLE_OUTPUT = output_option(
    "Write a .csv, .json or .parquet file instead.", command_line.OUTPUT, name="output"
)
FORMAT = output_option(
    "What to print. By default a table.", choice(("table", "csv", "json")), name="format"
)
TABLE = (
    FORMAT,
    TABLE_OUTPUT,
    OPTIONS["min_count"],
    *ReadOptions.options(),
)
UNPOOLED_TABLE = tuple(option for option in TABLE if option.name != "min_count")
# For commands such as `check`, whose result would change if small groups were merged.
BLANKED_TABLE = (
    *UNPOOLED_TABLE,
    replace(
        OPTIONS["min_count"],
        help="Leaves blank the numbers that would give away a count above 0 and below this.",
    ),
)
GATE_CONFIDENCE = replace(
    OPTIONS["confidence"],
    help="If every true gap is within the tolerance, the chance that none fails. With none, each "
    "value decides.",
    default=USUAL_CONFIDENCE,
)
STORE = (
    output_option(
        "Makes --output a folder with a file for each value of these strata, such as the month, "
        "and replaces only the files that it counted.",
        command_line.many("STRATUM"),
        name="partition_by",
    ),
    output_option(
        "Stores only these periods, such as 2025-03, and leaves out the extract's other rows.",
        command_line.many("PERIOD"),
        name="only",
    ),
    output_option(
        "Replaces a stored period even by fewer rows. The version before is kept.",
        command_line.SWITCH,
        name="replace",
    ),
)

# The options on pairs of groups, with `--confidence` as a check means it.
GATE_COMPARING = [
    GATE_CONFIDENCE if option.name == "confidence" else option for option in Comparing.options()
]
