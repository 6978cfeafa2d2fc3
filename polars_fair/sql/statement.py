"""The one statement that makes the totals which `counting/remote.py` describes.

Its steps are common table expressions:

1. `pf_rows`, `pf_values` and `pf_inputs` read each row.
2. `pf_reduced` counts the distinct rows, if those are likely to be few.
3. `pf_slots` repeats each for every attribute and family, and `pf_totals` adds them up.
4. `pf_ranked` and `pf_marked` look for too many groups or strata. If there are, no label comes
  back.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from uuid import uuid4

import polars as pl
from sqlglot import exp

from polars_fair.counting.slots import slots_of
from polars_fair.counting.states import Family, measures_of, state_of
from polars_fair.errors import InputError
from polars_fair.lazy.arrays import MAXIMUM
from polars_fair.request.resolve import Request
from polars_fair.sql.inputs import Inputs
from polars_fair.sql.patient_ids import bucket_of_number
from polars_fair.sql.source import Source
from polars_fair.sql.writing import Sql, as_whole, case, column, is_null, one_if

# With more states than this, grouping by every attribute at once would hardly shrink the rows.
_FEW_STATES = 256
# These names are reserved words in some databases.
_IN_SQL = {"rows": "n_rows", "state": "row_state", "variant": "family_number"}


@dataclass(frozen=True)
class Statement:
    """A query, and what its result holds.

    Attributes:
        text: The SQL.
        schema: The names and types of the columns that come back.
        labels: For those that hold strata or groups, the types that they have in Polars.
        refusals: The error to raise if a column counts any rows, by the column's name.
    """

    text: str
    schema: pl.Schema
    labels: Mapping[str, pl.DataType]
    refusals: Mapping[str, InputError]


def statement_of(source: Source, request: Request, families: Sequence[Family]) -> Statement:
    """Write the query. Nothing runs yet."""
    inputs, steps, place = Inputs(source, request), _Steps(source), f"pf_{uuid4().hex}"
    stored = (exp.column(own.name, "t", quoted=True) for own in source.stored.values())
    rows = exp.select(*(value.as_(f"c{index}") for index, value in enumerate(stored)))
    steps.append("pf_rows", rows.from_(exp.to_table(place).as_("t", quoted=True)))
    steps.add("pf_values", inputs.values)
    watched = {name: one_if(rows) for name, rows in inputs.watched.items()}
    steps.add("pf_inputs", inputs.readings | watched, fenced=bool(request.sampling.cluster))
    counted = _reduce(steps, request, families, [*watched])
    measures = _add_up(steps, request, families, counted)
    grouping, slots = request.grouping, slots_of(request)
    strata = (source.value(own.name).dtype for own in grouping.strata)
    labels = dict(zip(grouping.strata_keys, strata, strict=True))
    labels |= {key.name: key.dtype for key in slots.keys}
    numbers = dict.fromkeys([*_other_keys(request), *counted], pl.Int64())
    floats = {name: pl.Int64() if name == "people" else pl.Float64() for name in measures}
    query, schema = _without_crowds(steps, request, labels, numbers | floats)
    text = query.sql(source.writer.dialect.name, pretty=True)
    return Statement(text.replace(place, source.relation.text), schema, labels, inputs.refusals)


def _own(name: str) -> Sql:
    return column(_IN_SQL.get(name, name))


class _Steps:
    """Common table expressions, each of which reads the one before."""

    def __init__(self, source: Source) -> None:
        self.writer = source.writer
        self._steps: dict[str, Sql] = {}

    def select(self, columns: Mapping[str, Sql]) -> Sql:
        named = (
            exp.alias_(exp.convert(v), _IN_SQL.get(n, n), copy=False) for n, v in columns.items()
        )
        return exp.select(*named, copy=False).from_([*self._steps][-1], copy=False)

    def append(self, name: str, query: Sql) -> None:
        self._steps[name] = query

    def add(self, name: str, columns: Mapping[str, Sql], *, fenced: bool = False) -> None:
        query = self.select(columns)
        self.append(name, query.offset(0) if fenced and self.writer.dialect.needs_fence else query)

    def add_grouped(self, name: str, keys: Sequence[str], totals: Mapping[str, Sql]) -> None:
        query = self.select({key: _own(key) for key in keys} | {**totals})
        self.append(name, query.group_by(*map(_own, keys), copy=False))

    def before(self, query: Sql) -> Sql:
        for name, step in self._steps.items():
            query = query.with_(name, step, copy=False)
        return query


def _total(measure: str, value: Sql) -> Sql:
    return (exp.Max if measure == MAXIMUM else exp.Sum)(this=value)


def _reduce(
    steps: _Steps, request: Request, families: Sequence[Family], watched: Sequence[str]
) -> list[str]:
    """Add `pf_reduced`, and give the names of its columns that count rows."""
    keys = {name: column(name) for name in (*request.grouping.inputs(), *request.readings())}
    faults = {}
    for index, check in enumerate(request.row_checks()):
        value = column("patient" if check.input == "cluster" else check.input)
        found = is_null(value) if check.least is None else value >= check.least
        faults[f"check{index}"] = one_if(found), check.input in keys
    counted = {name: column(name) for name in watched}
    counted |= {name: rows for name, (rows, is_key) in faults.items() if not is_key}
    measures = [measures_of(family, request, steps.writer) for family in families]
    if request.sampling.cluster or 2 * prod(m.reading.levels for m in request.models) > _FEW_STATES:
        keys |= {"bucket": bucket_of_number(column("patient"))} if request.sampling.cluster else {}
        own = {f"{n}_{i}": value for i, each in enumerate(measures) for n, value in each.items()}
        rows = counted | {name: rows for name, (rows, _) in faults.items()} | {"rows": 1}
        steps.add("pf_reduced", keys | own | {n: as_whole(v) for n, v in rows.items()}, fenced=True)
        return [*rows]
    size = exp.Count(this=exp.Star(), big_int=True)
    totals = {name: exp.Sum(this=rows) for name, rows in counted.items()} | {"rows": size}
    # A check on a key has one answer for all the rows that share it.
    totals |= {name: rows * size for name, (rows, is_key) in faults.items() if is_key}
    own = {f"{n}_{i}": _total(n, v) for i, each in enumerate(measures) for n, v in each.items()}
    steps.add_grouped("pf_reduced", [*keys], totals | own)
    return [*totals]


def _other_keys(request: Request) -> list[str]:
    return ["slot", "variant", "state", *(["bucket"] if request.sampling.cluster else [])]


def _add_up(
    steps: _Steps, request: Request, families: Sequence[Family], counted: Sequence[str]
) -> list[str]:
    """Add `pf_slots` and `pf_totals`, and give the names of the measures."""
    grouping, slots, writer = request.grouping, slots_of(request), steps.writer

    def by_family(values: Sequence[Sql]) -> Sql:
        choices = ((_own("variant").eq(index), value) for index, value in enumerate(values))
        return case(choices) if len(values) > 1 else values[0]

    columns = {name: _own(name) for name in (*grouping.strata_keys, "slot", "variant", *counted)}
    for key in slots.keys:
        held = ((n, column(grouping.column_keys[own])) for n, own in key.columns.items())
        columns[key.name] = case((column("slot").eq(n), value) for n, value in held)
    columns["state"] = by_family([state_of(family, request, writer) for family in families])
    if request.sampling.cluster:
        columns["bucket"] = by_family([column("bucket") if f.bucketed else 0 for f in families])
    measures = [*measures_of(families[0], request, writer)]
    for name in measures:
        columns[name] = by_family([column(f"{name}_{index}") for index in range(len(families))])
    query = steps.select(columns)
    for name, count in (("slot", len(slots.parts)), ("variant", len(families))):
        query = query.join(
            _numbers(name, count, writer.dialect.name), join_type="cross", copy=False
        )
    steps.append("pf_slots", query)
    keys = [*grouping.strata_keys, *(key.name for key in slots.keys), *_other_keys(request)]
    steps.add_grouped("pf_totals", keys, {n: _total(n, _own(n)) for n in (*counted, *measures)})
    return measures


def _numbers(name: str, count: int, dialect: str) -> Sql:
    """A table with the numbers from 0 to below the count."""
    rows = [exp.select(exp.convert(number).as_(_own(name).name)) for number in range(count)]
    rows = [row.from_("DUAL") for row in rows] if dialect == "oracle" else rows
    table = exp.union(*rows, distinct=False, copy=False) if count > 1 else rows[0]
    return table.subquery(f"pf_{name}_numbers")


def _without_crowds(
    steps: _Steps,
    request: Request,
    labels: Mapping[str, pl.DataType],
    numbers: Mapping[str, pl.DataType],
) -> tuple[Sql, pl.Schema]:
    """The whole query, and the types that come back. If any slot is crowded, each gives one row."""
    grouping, slots, writer = request.grouping, slots_of(request), steps.writer
    most_groups = grouping.max_groups + len(grouping.missing)
    limits = {
        f"crowded{position}": ([key.name for key in slots.keys_at(position)], most_groups)
        for position in range(grouping.width)
    }
    if grouping.strata:
        limits["crowded_strata"] = grouping.strata_keys, grouping.max_strata

    def in_slot(function: Sql, order: Sequence[str] = ()) -> Sql:
        ordered = exp.Order(expressions=[*map(column, order)]) if order else None
        return exp.Window(this=function, partition_by=[column("slot")], order=ordered, over="OVER")

    kept = {name: _own(name) for name in (*labels, *numbers)}
    ranks = {name: in_slot(exp.DenseRank(), keys) for name, (keys, _) in limits.items()}
    line = in_slot(exp.RowNumber(), limits["crowded0"][0])
    steps.add("pf_ranked", kept | ranks | {"line_number": line})
    over = {name: one_if(column(name) > most) for name, (_, most) in limits.items()}
    marks = {name: in_slot(exp.Max(this=found.copy())) for name, found in over.items()}
    anywhere = exp.Window(this=exp.Max(this=sum(over.values(), exp.convert(0))), over="OVER")
    steps.add("pf_marked", kept | marks | {"line_number": _own("line_number"), "crowds": anywhere})
    is_safe, columns, schema = column("crowds").eq(0), {}, {}
    for name, dtype in labels.items():
        value, schema[name] = column(name), _fetched_type(dtype)
        if schema[name] == pl.String and dtype != pl.String and not isinstance(dtype, pl.Enum):
            value = writer.filled(writer.dialect.exact_text, value)
        columns[name] = case([(is_safe.copy(), as_whole(value) if dtype.is_integer() else value)])
    schema |= {**numbers, **dict.fromkeys(marks, pl.Int64())}
    for name in (*numbers, *marks):
        columns[name] = as_whole(_own(name)) if schema[name] == pl.Int64 else _own(name)
    query = steps.select(columns).where(is_safe | column("line_number").eq(1), copy=False)
    return steps.before(query), pl.Schema(schema)


def _fetched_type(dtype: pl.DataType) -> pl.DataType:
    """The type in which labels come back. A decimal comes as text, to stay exact."""
    if dtype.is_integer() or dtype == pl.Boolean:
        return pl.Int64()
    return pl.Float64() if dtype.is_float() else dtype if dtype.is_temporal() else pl.String()
