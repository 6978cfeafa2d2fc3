"""The one statement that makes the totals which `counting/remote.py` describes.

Its steps are common table expressions:

1. `pf_rows`, `pf_values` and `pf_inputs` read each row.
2. The steps of `reducing.py` give each a slot, a family and a state.
3. `pf_totals` adds them up.
4. `pf_ranked` and `pf_marked` look for too many groups or strata. If there are, no label comes
  back.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from uuid import uuid4

import polars as pl
from sqlglot import exp

from polars_fair.counting.slots import slots_of
from polars_fair.counting.states import Family
from polars_fair.errors import InputError
from polars_fair.request.resolve import Request
from polars_fair.sql.inputs import Inputs
from polars_fair.sql.reducing import Reduction, has_many_states
from polars_fair.sql.source import Source
from polars_fair.sql.steps import Steps, merged, own
from polars_fair.sql.writing import Sql, as_whole, case, column, one_if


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
    inputs, steps, place = Inputs(source, request), Steps(source.writer), f"pf_{uuid4().hex}"
    stored = (exp.column(each.name, "t", quoted=True) for each in source.stored.values())
    rows = exp.select(*(value.as_(f"c{index}") for index, value in enumerate(stored)))
    steps.append("pf_rows", rows.from_(exp.to_table(place).as_("t", quoted=True)))
    steps.add("pf_values", inputs.values)
    watched = {name: one_if(rows) for name, rows in inputs.watched.items()}
    steps.add("pf_inputs", inputs.readings | watched, fenced=has_many_states(request))
    reduction = Reduction(steps, request, families, [*watched])
    reduction.add_steps()

    grouping = request.grouping
    strata = (source.value(stratum.name).dtype for stratum in grouping.strata)
    labels = dict(zip(grouping.strata_keys, strata, strict=True))
    labels |= {key.name: key.dtype for key in slots_of(request).keys}
    keys = ["slot", "variant", "state", *(["bucket"] if request.sampling.cluster else [])]
    totals = {name: merged(name, own(name)) for name in (*reduction.counted, *reduction.measures)}
    steps.add_grouped("pf_totals", [*labels, *keys], totals)

    floats = {*reduction.measures} - {"people"}
    numbers = {name: pl.Float64() if name in floats else pl.Int64() for name in (*keys, *totals)}
    query, schema = _without_crowds(steps, request, labels, numbers)
    text = query.sql(source.writer.dialect.name, pretty=True)
    # The caller's own query goes in as it was written.
    return Statement(text.replace(place, source.relation.text), schema, labels, inputs.refusals)


def _without_crowds(
    steps: Steps,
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

    kept = {name: own(name) for name in (*labels, *numbers)}
    ranks = {f"{name}_rank": in_slot(exp.DenseRank(), keys) for name, (keys, _) in limits.items()}
    line = in_slot(exp.RowNumber(), limits["crowded0"][0])
    steps.add("pf_ranked", kept | ranks | {"line_number": line})
    over = {name: one_if(column(f"{name}_rank") > most) for name, (_, most) in limits.items()}
    marks = {name: in_slot(exp.Max(this=found.copy())) for name, found in over.items()}
    anywhere = exp.Window(this=exp.Max(this=sum(over.values(), exp.convert(0))), over="OVER")
    steps.add("pf_marked", kept | marks | {"line_number": own("line_number"), "crowds": anywhere})
    is_safe, columns, schema = column("crowds").eq(0), {}, {}
    for name, dtype in labels.items():
        value, schema[name] = column(name), _fetched_type(dtype)
        if schema[name] == pl.String and dtype != pl.String and not isinstance(dtype, pl.Enum):
            value = writer.filled(writer.dialect.exact_text, value)
        columns[name] = case([(is_safe.copy(), as_whole(value) if dtype.is_integer() else value)])
    schema |= {**numbers, **dict.fromkeys(marks, pl.Int64())}
    for name in (*numbers, *marks):
        columns[name] = as_whole(own(name)) if schema[name] == pl.Int64 else own(name)
    query = steps.select(columns).where(is_safe | column("line_number").eq(1), copy=False)
    return steps.before(query), pl.Schema(schema)


def _fetched_type(dtype: pl.DataType) -> pl.DataType:
    """The type in which labels come back. A decimal comes as text, to stay exact."""
    if dtype.is_integer() or dtype == pl.Boolean:
        return pl.Int64()
    return pl.Float64() if dtype.is_float() else dtype if dtype.is_temporal() else pl.String()
