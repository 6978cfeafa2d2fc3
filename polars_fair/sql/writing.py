"""Small pieces of SQL, and the steps of `counting.states.Engine` in SQL."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeAlias

from sqlglot import exp

from polars_fair.formats.packed import EXCLUDED
from polars_fair.sql.dialects import Dialect

# An expression of SQLGlot. Its operators are not annotated in a way that can be checked.
Sql: TypeAlias = Any

# SQL Server allows only ten levels of CASE, so each level has several branches.
_BRANCHES = 8
# Above this, a dialect's own search is faster.
_MANY_EDGES = 64
# SQL has no literal for infinity, and Oracle reads none that is much larger than this.
_ENDLESS = 1e125


def column(name: str) -> Sql:
    """A column that the query itself has named."""
    return exp.column(name)


def case(branches: Iterable[tuple[Sql, Sql]], otherwise: Sql = None) -> Sql:
    """The value of the first true condition."""
    ifs = [exp.If(this=found, true=exp.convert(value)) for found, value in branches]
    return exp.Case(ifs=ifs, default=None if otherwise is None else exp.convert(otherwise))


def one_if(condition: Sql) -> Sql:
    """A condition as 1 or 0. Some databases have no Boolean values."""
    return case([(condition, 1)], 0)


def is_null(value: Sql) -> Sql:
    return value.is_(exp.null())


def is_present(value: Sql) -> Sql:
    return ~is_null(value)


def as_whole(value: Sql) -> Sql:
    return exp.Cast(this=exp.convert(value), to=exp.DataType.build("bigint"))


@dataclass(frozen=True)
class Writer:
    """The pieces that depend on the dialect."""

    dialect: Dialect

    def filled(self, template: str, *values: Sql) -> Sql:
        """One of the dialect's templates, with its values filled in."""
        return exp.Var(this=template.format(*(value.sql(self.dialect.name) for value in values)))

    def as_float(self, value: Sql) -> Sql:
        if self.dialect.name == "oracle":
            return exp.Anonymous(this="TO_BINARY_DOUBLE", expressions=[value])
        return exp.Cast(this=value, to=exp.DataType.build("double"))

    def number(self, value: float) -> Sql:
        """A number, exactly. Without an exponent, a float would be read as a decimal."""
        if isinstance(value, int):
            return exp.convert(int(value))
        text = repr(math.copysign(_ENDLESS, value) if math.isinf(value) else value)
        above, below = Decimal(text).as_integer_ratio()
        if self.dialect.misreads_floats and below > 1 and max(abs(above), below) < 2**53:
            return exp.Var(this=f"({above}.0 / {below})")
        return exp.Var(this=text if "e" in text else f"{text}e0")

    def with_exact_floats(self, value: Sql) -> Sql:
        """An expression from shared code, with each float in it written by `number`."""

        def rewritten(node: Sql) -> Sql:
            is_float = isinstance(node, exp.Literal) and node.is_number and not node.is_int
            return self.number(float(node.this)) if is_float else node

        return value.transform(rewritten)

    def text(self, value: str) -> Sql:
        """A literal that can be compared with `exact_text`."""
        marked = value + self.dialect.end_mark
        return exp.National(this=marked) if self.dialect.name == "tsql" else exp.convert(marked)

    def is_whole(self, value: Sql) -> Sql:
        return value.eq(self.filled(self.dialect.floor, value))

    def between(self, value: Sql, low: float, high: float) -> Sql:
        """Whether a value is in a range. An infinite end is no limit."""
        tests = [value >= self.number(low)] if low > -float("inf") else []
        tests += [value <= self.number(high)] if high < float("inf") else []
        return exp.and_(*tests) if tests else is_present(value)

    def edges_reached(self, value: Sql, edges: Sequence[float]) -> Sql:
        """How many of the ascending edges a value is at or above. Null stays null.

        There can be thousands of edges, so this is written as text, which is quick to copy.
        """
        name, template = value.sql(self.dialect.name), self.dialect.levels
        texts = [self.number(edge).sql() for edge in edges]
        if template and len(edges) > _MANY_EDGES:
            steps = (str(2**power) for power in reversed(range(len(edges).bit_length())))
            return exp.Var(this=template.format(name, ", ".join(texts), ", ".join(steps)))
        return exp.Var(this=_search(name, texts, 0, len(edges)))

    # The steps of `Engine`.

    def column(self, name: str) -> Sql:
        return column(name)

    def reading(self, name: str, levels: int, bits: int) -> Sql:
        return column(name)

    def people(self) -> Sql:
        return column("frequency")

    def reached(self, reading: Sql, starts: Sequence[int]) -> Sql:
        return self.edges_reached(reading, starts)

    def if_anybody(self, value: Sql) -> Sql:
        return case([(column("frequency") > 0, value)], self.number(0.0))

    def or_excluded(self, state: Sql, outcome: Sql, others: Sequence[str]) -> Sql:
        if others:
            state = case([(exp.and_(*(is_present(column(name)) for name in others)), state)])
        return exp.Coalesce(this=state, expressions=[outcome, exp.convert(EXCLUDED)])


def _search(value: str, edges: Sequence[str], least: int, most: int) -> str:
    """Nested CASEs that find how many edges a value reaches, which is from `least` to `most`."""
    if least == most:
        return str(least)
    step = -(-(most - least + 1) // _BRANCHES)
    *starts, last = range(least, most + 1, step)
    branches = [
        f"WHEN {value} < {edges[end]} THEN {_search(value, edges, start, end)}"
        for start, end in ((start, start + step - 1) for start in starts)
    ]
    rest = f"WHEN {value} IS NOT NULL THEN {_search(value, edges, last, most)}"
    return f"CASE {' '.join(branches)} {rest} END"
