"""Which key columns of the Spark aggregation hold each attribute's values.

Each row is repeated once for each attribute, with the attribute's number in `slot`. Attributes
share their key columns where their types allow. GROUPING SETS would give each column a key of its
own: that stops at 64 columns, and the null keys keep Spark from using its fast hash map.
"""

from dataclasses import dataclass

import polars as pl

from polars_fair.request.resolve import Request


@dataclass(frozen=True)
class Key:
    """A key column: one part of the attributes, for one type. `columns` is by slot."""

    name: str
    position: int
    dtype: pl.DataType
    columns: dict[int, int]


@dataclass(frozen=True)
class Slots:
    """The columns of each slot, by their numbers, and the keys that hold them.

    With `collapsed`, Spark makes every part of an intersection null if one is, because a patient's
    rows in the missing group must meet before their total is squared. That hides how many values a
    part has, so slots after the last attribute count such columns alone, for `max_groups`.
    """

    parts: tuple[tuple[int, ...], ...]
    keys: tuple[Key, ...]
    collapsed: bool

    @property
    def singles(self) -> list[int]:
        """The slots that are not intersections."""
        return [slot for slot, own in enumerate(self.parts) if len(own) == 1]

    def keys_at(self, position: int) -> list[Key]:
        return [key for key in self.keys if key.position == position]

    def columns_at(self, position: int) -> list[int | None]:
        """For each slot, the number of its column at a position."""
        return [own[position] if position < len(own) else None for own in self.parts]


def slots_of(request: Request) -> Slots:
    """Lay out a request's attributes."""
    grouping, collapsed = request.grouping, request.sampling.cluster is not None
    parts = [attribute.parts for attribute in grouping.attributes]
    if collapsed:
        parts += [(index,) for index in range(len(grouping.columns)) if (index,) not in parts]
    shared: dict[tuple[int, pl.DataType], dict[int, int]] = {}
    for slot, own in enumerate(parts):
        for position, column in enumerate(own):
            shared.setdefault((position, grouping.columns[column].dtype), {})[slot] = column
    keys = (
        Key(f"key{index}", position, dtype, columns)
        for index, ((position, dtype), columns) in enumerate(shared.items())
    )
    return Slots(tuple(parts), tuple(keys), collapsed)


def steps_of(request: Request) -> list[tuple[int, int]]:
    """Each model's number with each of its thresholds' numbers."""
    return [
        (index, step)
        for index, model in enumerate(request.models)
        for step in range(model.reading.levels - 1)
    ]
