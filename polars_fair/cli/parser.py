"""The command's flags and its help."""

import argparse
import re
from functools import partial
from typing import NoReturn

from polars_fair import __version__
from polars_fair.definitions import METRICS
from polars_fair.errors import InputError
from polars_fair.tables.check import ALLOWABLE

_COMMANDS = {
    "audit": (
        "compare groups of patients, pair by pair",
        "audit extract.csv --y-true surgery --y-score risk --threshold 0.2 \\\n"
        "      --sensitive race sex --versus rest",
        "audit --counts leeds=a.parquet york=b.parquet",
    ),
    "counts": (
        "count each group, to store or to share with other sites",
        "counts site_a.csv --y-true y --y-pred flag --sensitive race \\\n      --output a.parquet",
    ),
    "check": (
        "hold every gap to a tolerance, and say so in the exit code",
        "check 'extract/*.parquet' --y-true y --y-pred flag \\\n"
        "      --sensitive race --tolerance 0.1 --confidence 0.95",
    ),
    "report": (
        "write one HTML page for a review committee",
        "report extract.csv --y-true y --y-pred flag --sensitive race \\\n"
        "      --min-count 11 --output audit.html",
    ),
    "demo": ("audit a synthetic glaucoma cohort", "demo --report demo.html"),
}
_EXIT_CODES = """exit codes:
  0  success, or the check passed
  1  the check failed
  2  bad input or usage, or any other error
  3  the check was inconclusive or undefined"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See {self.prog} --help.")


def build_parser() -> argparse.ArgumentParser:
    """Every option is absent from the result unless it is given, so the library's default holds."""

    def examples(*lines: str) -> str:
        listed = "".join(f"  polars-fair {line}\n" for line in lines)
        return f"examples:\n{listed}\n{_EXIT_CODES}"

    parser = _Parser(
        prog="polars-fair",
        description="Does a classifier treat groups of patients alike?",
        epilog=examples(*(lines[0] for _, *lines in _COMMANDS.values())),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"polars-fair {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, (summary, *lines) in _COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            usage=None if name == "demo" else "%(prog)s (FILE ... | --counts FILE ...) [options]",
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=examples(*lines),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        # By default only a bare negative number is a value, and -1=false would be a flag.
        command._negative_number_matcher = re.compile(r"-\.?\d")
        if name == "demo":
            command.add_argument("--report", metavar="PATH", help="also write the HTML report")
            continue
        _add_counting(command)
        if name != "counts":
            _add_comparing(command)
        if name in ("check", "report"):
            _add_checking(command, gate=name == "check")
        _add_output(command, report=name == "report")
        _add_reading(command)
    return parser


def _add_counting(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "files", nargs="*", metavar="FILE", help="patient rows: files, folders, globs, - for stdin"
    )
    one = command.add_argument_group("what to count").add_argument
    many = partial(one, nargs="+", action="extend")
    many("--counts", metavar="FILE", help="stored counts instead of rows; NAME=FILE adds 'source'")
    one("--y-true", metavar="COLUMN", help="the outcome: 0/1, yes/no or true/false")
    many("--y-pred", metavar="COLUMN", help="each model's prediction; NAME=COLUMN names a model")
    many("--y-score", metavar="COLUMN", help="each model's score, instead of --y-pred")
    many("--threshold", metavar="T", help="positive is score >= T; MODEL=T is for one model")
    many("--sensitive", metavar="COLUMN", help="the attributes; race+sex is an intersection")
    one("--intersect", type=int, metavar="N", help="2 adds all pairs of attributes; 3, triples too")
    one(
        "--by",
        nargs="*",
        action="extend",
        metavar="COLUMN",
        help="strata, such as site; with --counts, those to keep, so a bare --by pools all",
    )
    many("--labels", metavar="VALUE=MEANING", help="the outcome's coding: 2=true 1=false 9=missing")
    many("--pred-labels", metavar="VALUE=MEANING", help="the prediction's coding")
    many("--missing", metavar="VALUE", help="attribute values that mean not recorded")
    one(
        "--incomplete",
        choices=("raise", "drop"),
        help="for a row with no outcome, prediction or score: stop (default), or exclude it",
    )
    one("--frequency", metavar="COLUMN", help="how many people each row stands for")
    one("--weight", metavar="COLUMN", help="sampling weights")
    one("--cluster", metavar="COLUMN", help="the patient id, if a patient has several rows")
    one("--max-groups", type=int, metavar="N", help="the most groups in one column (default 1000)")


def _add_comparing(command: argparse.ArgumentParser) -> None:
    one = command.add_argument_group("what to compare").add_argument
    many = partial(one, nargs="+", action="extend")
    many("--versus", metavar="HOW", help="pairs, rest, largest, or references such as race=White")
    many("--groups", metavar="ATTRIBUTE=GROUP", help="keep only the rows of these groups")
    many("--metrics", metavar="METRIC", help=f"any of {', '.join(m.name for m in METRICS)}")
    one("--parts", action="store_true", help="add the signed difference in each rate")
    one("--ratios", action="store_true", help="add the ratio of each rate")
    one("--confidence", type=float, metavar="LEVEL", help="add intervals and p-values: 0.95")
    one("--adjust", choices=("holm", "bh"), help="correct the p-values for their number")


def _add_checking(command: argparse.ArgumentParser, *, gate: bool) -> None:
    many = partial(
        command.add_argument_group("what passes").add_argument, nargs="+", action="extend"
    )
    many(
        "--tolerance",
        metavar="GAP",
        required=gate,
        help="the largest acceptable gap, or METRIC=GAP for each metric to check",
    )
    if gate:
        many(
            "--allow", choices=ALLOWABLE, metavar="VERDICT", help="inconclusive, undefined or both"
        )


def _add_output(command: argparse.ArgumentParser, *, report: bool) -> None:
    one = command.add_argument_group("output").add_argument
    if report:
        one("--output", "--path", metavar="PATH", required=True, help="the .html file to write")
        one("--outcome", metavar="TEXT", help="completes 'the patients who ...'")
        one("--title", metavar="TEXT", help="the page's heading")
    else:
        one("--format", choices=("table", "csv", "json"), help="what to print (default table)")
        one("--output", metavar="PATH", help="write a .csv, .json or .parquet file instead")
    one("--min-count", type=int, metavar="N", help="pool groups so that no cell is from 1 to N-1")


def _add_reading(command: argparse.ArgumentParser) -> None:
    one = command.add_argument_group("how the file was saved (found by default)").add_argument
    one("--separator", metavar="CHARACTER", help="between cells, such as ';' or tab")
    one("--decimal", metavar="MARK", help="'.' or ','")
    one("--encoding", metavar="NAME", help="such as utf-8 or windows-1252")
    one("--header-line", type=int, metavar="N", help="the header's line, counted from 1")
    one(
        "--row-names",
        action=argparse.BooleanOptionalAction,
        help="for a header one field short: whether rows start with a name, as in R",
    )
    one("--sheet", metavar="NAME", help="the sheet of a workbook")
