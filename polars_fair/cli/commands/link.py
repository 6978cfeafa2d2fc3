"""`polars-fair link`: make patient rows from a log of scores and a table of events."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from polars_fair.cli.command import SUCCESS, Arguments, Command
from polars_fair.cli.delivery import print_table, writing
from polars_fair.cli.options import FILES, FORMAT, TABLE_OUTPUT
from polars_fair.cli.paths import input_paths
from polars_fair.cli.prepared import Prepared
from polars_fair.cli.process import progress, tell, width
from polars_fair.cli.rows import unreadable
from polars_fair.cli.views.link import flow_view
from polars_fair.errors import InputError, bad_argument
from polars_fair.extracts.extract import ColumnRoles, open_extract
from polars_fair.extracts.header import folded
from polars_fair.extracts.listing import expand
from polars_fair.formats.labels import label
from polars_fair.formats.spellings import likeness, likeness_of
from polars_fair.lazy.collecting import collect
from polars_fair.linking.flow import flow
from polars_fair.linking.request import UNSCORED, resolve_link
from polars_fair.linking.rows import linked
from polars_fair.options import OPTIONS, Linking, Preparing, ReadOptions, command_line
from polars_fair.options.declaring import Option
from polars_fair.options.values import as_list
from polars_fair.request.attributes import without_missing_codes
from polars_fair.request.columns import InputFrame
from polars_fair.storage.export import write_table

_EVENTS = Option("The events: files, folders or globs.", command_line.many("FILE"), name="events")
_WHERE = Option(
    "Uses only these events, such as Type=Sepsis. Values of one column are alternatives.",
    command_line.VALUES_OF_COLUMNS,
    name="event_where",
    heading=Linking.heading,
)
_UNSCORED_AS = Option(
    "Gives unscored cases, and any row whose score is empty, this score. A low one, such as 0, "
    "counts the cases as missed. By default their score is null.",
    command_line.one("SCORE", float),
    name="unscored_as",
    heading=Linking.heading,
)


def _run(arguments: Arguments) -> int:
    if not arguments.get("files"):
        raise InputError("Name the files of scores, right after the command.")
    given = arguments["y_score"]
    models = [*given.values()] if isinstance(given, dict) else [given]
    attributes = [*dict.fromkeys(c for a in arguments.get("sensitive", ()) for c in as_list(a))]
    options, prepared = Linking.of(arguments), Prepared({**arguments, "period": {}}, attributes)
    with input_paths(arguments) as copies, progress("Linking"):
        logs, tables = ([copies[name] for name in arguments[side]] for side in ("files", "events"))
        scores, events = _scores(logs, models, arguments), _events(tables, arguments)
        try:
            link = resolve_link(prepared.added_to(scores), events, models, options)
            groups = [link.scores.named(name, "sensitive") for name in attributes]
            missing = arguments.get("missing", [])
            fates = collect(flow(link, [without_missing_codes(c, missing) for c in groups]))
            if not fates["scores"].sum():
                raise InputError("The files of scores have no rows. Check the export.")
            # The rows keep their own columns, so that the next command can make bands of them.
            plain = resolve_link(scores, events, models, options)
            rows = collect(linked(plain)) if "output" in arguments else None
        except (pl.exceptions.PolarsError, OSError):
            raise unreadable(expand([*logs, *tables], arguments.get("storage_options"))) from None
    if rows is not None:
        if "unscored_as" in arguments:
            rows = rows.with_columns(
                rows[name]
                .cast(pl.Float32 if rows[name].dtype == pl.Float32 else pl.Float64)
                .fill_nan(None)
                .fill_null(arguments["unscored_as"])
                for name in set(models)
            )
        with writing(arguments["output"]):
            write_table(rows, arguments["output"])
        unscored = rows[UNSCORED].sum()
        tell(f"Wrote {arguments['output']}. Rows: {rows.height:,}. Unscored cases: {unscored:,}.")
    # Each attribute's rows leave these events out, so this counts them once.
    if never := fates.filter(fate="no_scores")["events"].sum():
        tell(
            f"Events left out, since their units are not in the log: {never:,}. If the model "
            "should have scored those units, add a row for each, with its groups and no score."
        )
    print_table(arguments.get("format", "table"), fates, lambda: flow_view(fates, width()))
    return SUCCESS


def _scores(files: Sequence[str], models: Sequence[str], arguments: Arguments) -> pl.LazyFrame:
    """Every column of the log. Ids and times stay as they were written."""
    options, text = ReadOptions.of(arguments), [*arguments["on"], arguments["score_time"]]
    attributes = (name for each in arguments.get("sensitive", ()) for name in as_list(each))
    # A header matches in any case, and its columns are then spelled as in the options.
    spellings = {folded(name): name for name in (*attributes, *text, *models)}
    header = open_extract(files, options, ColumnRoles()).collect_schema().names()
    names = (
        name if name in spellings.values() else spellings.get(folded(name), name) for name in header
    )
    wanted = tuple(dict.fromkeys([*names, *text, *models]))
    return open_extract(files, replace(options, wanted=wanted), ColumnRoles(text, models))


def _events(files: Sequence[str], arguments: Arguments) -> pl.LazyFrame:
    """The events that `--event-where` picks."""
    where: Mapping[str, Sequence[str]] = arguments.get("event_where", {})
    wanted = tuple(dict.fromkeys([*arguments["on"], arguments["event_time"], *where]))
    options = ReadOptions.of({**arguments, "wanted": wanted, "sheet": arguments.get("event_sheet")})
    source = InputFrame(open_extract(files, options, ColumnRoles(wanted)))
    events = source.plan
    for name, values in where.items():
        column = source.named(name, "event_where")
        spelling = likeness(label(column.expr, column.dtype))
        present = collect(source.plan.select(spelling.unique())).to_series()
        if absent := [v for v in values if not present.is_in(likeness_of([v])).any()]:
            fault = f"has {absent[0]!r}, but no event has that in {name!r}. Check its spelling."
            raise bad_argument("event_where", fault)
        events = events.filter(spelling.is_in(likeness_of(values)))
    return events


COMMAND = Command(
    name="link",
    summary="give each score its outcome from a table of events, and say where all of them went",
    examples=[
        "scores.csv --events events.csv --on stay --score-time scored_at --event-time onset "
        "--y-score risk --window 24h --observed-until 2025-07-01 --keep max -o rows.parquet"
    ],
    options=[
        replace(FILES, help="The log of scores: files, folders, globs, - for stdin."),
        _EVENTS,
        replace(OPTIONS["y_score"], help="The column of scores.", heading=Linking.heading),
        *Linking.options(),
        _WHERE,
        _UNSCORED_AS,
        replace(OPTIONS["sensitive"], help="Columns of the scores. Prints each group's flow too."),
        OPTIONS["missing"],
        *(option for option in Preparing.options() if option.name != "period"),
        replace(FORMAT, help="How to print the flow. By default as a table."),
        replace(TABLE_OUTPUT, help="Write the linked rows to a .parquet, .csv or .json file."),
        *ReadOptions.options(),
        Option(
            "The sheet that holds the events.",
            command_line.one("NAME"),
            name="event_sheet",
            heading=ReadOptions.heading,
        ),
    ],
    required=(
        *("events", "y_score", "on", "score_time", "event_time"),
        *("window", "observed_until", "keep"),
    ),
    refuses={
        "min_count": "cannot protect linked rows, which are patients' own. In a configuration "
        "file, put it under the commands that it is for, such as [report]."
    },
    run=_run,
)
