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
    """A key column, which holds one part of the attributes for one type.

    Attributes:
        name: Its name in the query.
        position: Which part of an attribute it holds, counting from 0.
        dtype: The type of its values.
        columns: For each slot that uses it, the number of the column that fills it.
    """

    name: str
    position: int
    dtype: pl.DataType
    columns: dict[int, int]


@dataclass(frozen=True)
class Slots:
    """The slots of one query, and the key columns that hold their values.

    Attributes:
        parts: For each slot, the numbers of its columns.
        keys: The key columns.
        collapsed: Whether Spark makes every part of an intersection null if one is. Clusters need
            that, because a patient's rows in the missing group must be added up before their total
            is squared. It hides how many values a part has. So, for `max_groups`, extra slots after
            the last attribute count each column that is used only in intersections.
    """

    parts: tuple[tuple[int, ...], ...]
    keys: tuple[Key, ...]
    collapsed: bool

    @property
    def singles(self) -> list[int]:
        """The slots that are not intersections."""
        return [slot for slot, columns in enumerate(self.parts) if len(columns) == 1]

    def keys_at(self, position: int) -> list[Key]:
        return [key for key in self.keys if key.position == position]

    def columns_at(self, position: int) -> list[int | None]:
        """For each slot, the number of its column at a position."""
        return [columns[position] if position < len(columns) else None for columns in self.parts]


def slots_of(request: Request) -> Slots:
    """Lay out a request's attributes."""
    grouping, collapsed = request.grouping, request.sampling.cluster is not None
    parts = [attribute.parts for attribute in grouping.attributes]
    if collapsed:
        parts += [(index,) for index in range(len(grouping.columns)) if (index,) not in parts]
    shared: dict[tuple[int, pl.DataType], dict[int, int]] = {}
    for slot, slot_columns in enumerate(parts):
        for position, column in enumerate(slot_columns):
            shared.setdefault((position, grouping.columns[column].dtype), {})[slot] = column
    keys = (
        Key(f"key{index}", position, dtype, columns)
        for index, ((position, dtype), columns) in enumerate(shared.items())
    )
    return Slots(tuple(parts), tuple(keys), collapsed)


def steps_of(request: Request) -> list[tuple[int, int]]:
    """Every pair of a model's number and the number of one of its thresholds."""
    return [
        (index, step)
        for index, model in enumerate(request.models)
        for step in range(model.reading.levels - 1)
    ]
