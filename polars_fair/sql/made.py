"""Bands, ticked boxes and periods in SQL, so that the command can make them in a database."""

from collections.abc import Callable, Mapping, Sequence

import polars as pl
from sqlglot import exp

from polars_fair.derive.bands import in_bands
from polars_fair.derive.boxes import group_ticked, ticks_of, unreadable_box
from polars_fair.errors import arg, bad_column
from polars_fair.request.columns import InputFrame
from polars_fair.request.scores import score_values
from polars_fair.sql.source import Source, Value
from polars_fair.sql.writing import Sql, case, is_null

_ISO_DATE_LENGTH = 10


def band(source: Source, name: str, edges: Sequence[float], missing: Sequence[str]) -> Value:
    """What `bands` makes of a column of numbers."""
    stored, frame = source.stored_value(name), InputFrame(source.empty_frame())
    if not (stored.dtype.is_numeric() or stored.dtype == pl.Null):
        remedy = f"Cast it to a number in {arg('select')}."
        raise bad_column(name, "bands", f"is {stored.dtype.base_type()} in the database. {remedy}")
    number, dtype = _number(source, stored, missing), score_values(frame.named(name))[1]
    level = source.writer.edges_reached(
        number, pl.Series(edges, dtype=pl.Float64).cast(dtype).to_list()
    )
    return _labelled(source, level, in_bands(name, edges))


def ticked(
    source: Source, name: str, boxes: Mapping[str, str], several: str, missing: Sequence[str]
) -> Value:
    """What `one_of` makes of some boxes, each given by its group's label."""
    ticks = [_tick(source, box, group, missing) for group, box in boxes.items()]
    count = sum(ticks[1:], ticks[0])
    index = sum(tick * position for position, tick in enumerate(ticks))
    code = case([(count.eq(1), index), (count > 1, len(ticks))])
    value = _labelled(source, code, group_ticked(boxes, name, several))
    refusals = [(is_null(t), unreadable_box(b)) for t, b in zip(ticks, boxes.values(), strict=True)]
    return Value(value.sql, value.dtype, refusals)


def period(
    source: Source,
    name: str,
    finish: Callable[[pl.Expr, pl.DataType], pl.Expr],
    *,
    by_day: bool,
    is_iso: bool,
) -> Value:
    """A date's day or month, of which Polars then makes the period.

    Args:
        source: The rows.
        name: The column of dates.
        finish: Gives the period from what comes back, and its type.
        by_day: Whether a month would be too coarse.
        is_iso: Whether text starts with its ISO date.
    """
    stored, writer = source.stored_value(name), source.writer
    value, dtype, dialect = stored.sql, stored.dtype, writer.dialect
    if dtype.is_temporal():
        is_zoned = isinstance(dtype, pl.Datetime) and dtype.time_zone
        value, dtype = writer.filled(dialect.utc_day if is_zoned else dialect.day, value), pl.Date()
        value = value if by_day else writer.filled(dialect.month, value)
    elif dtype == pl.String and is_iso and not dialect.end_mark:
        start = [
            exp.Anonymous(this="LTRIM", expressions=[value]),
            exp.convert(1),
            exp.convert(_ISO_DATE_LENGTH),
        ]
        value = exp.Anonymous(this="SUBSTR", expressions=start)
    return Value(value, dtype, finish=lambda fetched: finish(fetched, dtype))


def _labelled(source: Source, code: Sql, in_polars: pl.Expr) -> Value:
    """The label of each code, in the Enum that an expression gives."""
    (dtype,) = source.empty_frame().select(in_polars).collect_schema().dtypes()
    assert isinstance(dtype, pl.Enum)
    labels = case((exp.convert(i), source.writer.text(t)) for i, t in enumerate(dtype.categories))
    labels.set("this", code)
    return Value(labels, dtype)


def _number(source: Source, stored: Value, missing: Sequence[str]) -> Sql:
    """A column as floats, without the codes that mean "not recorded"."""
    number = source.as_float(stored)
    codes = (
        pl.Series(missing, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls().drop_nans()
    )
    return (
        case([(~number.isin(*map(source.writer.number, codes)), number)]) if len(codes) else number
    )


def _tick(source: Source, box: str, group: str, missing: Sequence[str]) -> Sql:
    """One box as 1 or 0, or null if it cannot be read."""
    stored, writer = source.stored_value(box), source.writer
    if stored.dtype != pl.String:
        value = stored.sql if stored.dtype == pl.Boolean else _number(source, stored, missing)
        return case([(value.eq(1), 1), (value.eq(0) | is_null(value), 0)])
    text = exp.Lower(this=exp.Anonymous(this="TRIM", expressions=[stored.sql]))
    ticks = ticks_of(box, group) | dict.fromkeys(map(str.lower, missing), False)
    branches = (
        (text.isin(*(writer.text(t) for t, own in ticks.items() if own == truth)), int(truth))
        for truth in (True, False)
    )
    return case([*branches, (is_null(stored.sql), 0)])
