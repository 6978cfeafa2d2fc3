"""Which key columns of a query in Spark or a database hold each attribute's values.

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
    """

    parts: tuple[tuple[int, ...], ...]
    keys: tuple[Key, ...]

    def keys_at(self, position: int) -> list[Key]:
        return [key for key in self.keys if key.position == position]

    def columns_at(self, position: int) -> list[int | None]:
        """For each slot, the number of its column at a position."""
        return [columns[position] if position < len(columns) else None for columns in self.parts]


def slots_of(request: Request) -> Slots:
    """Lay out a request's attributes."""
    grouping = request.grouping
    parts = [attribute.parts for attribute in grouping.attributes]
    shared: dict[tuple[int, pl.DataType], dict[int, int]] = {}
    for slot, slot_columns in enumerate(parts):
        for position, column in enumerate(slot_columns):
            shared.setdefault((position, grouping.columns[column].dtype), {})[slot] = column
    keys = (
        Key(f"key{index}", position, dtype, columns)
        for index, ((position, dtype), columns) in enumerate(shared.items())
    )
    return Slots(tuple(parts), tuple(keys))
