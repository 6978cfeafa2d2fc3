"""A query as a chain of named steps."""

from collections.abc import Mapping, Sequence

from sqlglot import exp

from polars_fair.lazy.arrays import MAXIMUM
from polars_fair.sql.writing import Sql, Writer, column

# These names are reserved words in some databases.
_IN_SQL = {"rows": "n_rows", "state": "row_state", "variant": "family_number"}


def own(name: str) -> Sql:
    """A column of the totals, under the name that it has in SQL."""
    return column(_IN_SQL.get(name, name))


def merged(measure: str, value: Sql) -> Sql:
    """How the values of a measure are merged."""
    return (exp.Max if measure == MAXIMUM else exp.Sum)(this=value)


class Steps:
    """Common table expressions, each of which reads the one before."""

    def __init__(self, writer: Writer) -> None:
        self.writer = writer
        self._steps: dict[str, Sql] = {}

    def select(self, columns: Mapping[str, Sql]) -> Sql:
        named = (
            value if value == own(name) else exp.alias_(exp.convert(value), own(name).name)
            for name, value in columns.items()
        )
        return exp.select(*named, copy=False).from_([*self._steps][-1], copy=False)

    def append(self, name: str, query: Sql) -> None:
        self._steps[name] = query

    def add(self, name: str, columns: Mapping[str, Sql], *, fenced: bool = False) -> None:
        query = self.select(columns)
        self.append(name, query.offset(0) if fenced and self.writer.dialect.needs_fence else query)

    def add_grouped(self, name: str, keys: Sequence[str], totals: Mapping[str, Sql]) -> None:
        query = self.select({key: own(key) for key in keys} | {**totals})
        self.append(name, query.group_by(*map(own, keys), copy=False))

    def before(self, query: Sql) -> Sql:
        for name, step in self._steps.items():
            query = query.with_(name, step, copy=False)
        return query

    def add_repeated(self, name: str, columns: Mapping[str, Sql], **counts: int) -> None:
        """A step that has each row once for every value of some numbers, which start at 0."""
        query = self.select(columns)
        for number, count in counts.items():
            rows = [exp.select(exp.convert(k).as_(own(number).name)) for k in range(count)]
            if self.writer.dialect.name == "oracle":
                rows = [row.from_("DUAL") for row in rows]
            table = exp.union(*rows, distinct=False, copy=False) if count > 1 else rows[0]
            query = query.join(table.subquery(f"pf_each_{number}"), join_type="cross", copy=False)
        self.append(name, query)
