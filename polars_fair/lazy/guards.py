"""How a lazy plan refuses bad data.

A plan cannot raise an error of ours without a Python callback. But when Polars is given an option
that it does not know, it fails and prints that option. So a guard passes its own message as an
option, followed by the error's facts, and `recovered` turns Polars' error back into ours. A failed
cast would print the message too, but some settings of `pl.Config` cut it short.

A *fault* is an expression that gives such a message where something is wrong, and otherwise null.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode

import polars as pl

from polars_fair.errors import TWO_WAYS_PATTERN, InputError, for_command, two_ways
from polars_fair.lazy.expressions import lookup, sentence

_MARK = "polars-fair: "
# The facts follow a no-break space. `repr` escapes that character, so no quoted name in a message
# can be mistaken for them.
_FACTS = r"\xa0\[(rows=[0-9]*&[^\s\]]*)\]"
_COMMAND_START, _COMMAND_END = "\nAs the command words it: ", "\xa0\n"
# Polars goes on to print the failed expression, which can hold the text of faults that did not
# occur. So only the text right after the word "argument" counts.
_REFUSAL = re.compile(
    rf"argument {_MARK}(.*?){_FACTS}(?:{_COMMAND_START}(.*?){_COMMAND_END})?", re.DOTALL
)


@dataclass(frozen=True, eq=False)
class Check:
    """A kind of row that makes the audit fail, and the message for it.

    Attributes:
        rows: True for each such row.
        before: The message's words before the number of rows. If they are empty, the check never
            fails, and is only counted for the `how_many` of another check.
        after: The message's words after the number of rows.
        column: The column that the error names.
        argument: The argument that the error names.
        how_many: Works out the number of faulty rows from every check's count. Without it, that
            number is this check's count.
    """

    rows: pl.Expr
    before: str = ""
    after: str = ""
    column: str | None = None
    argument: str | None = None
    how_many: Callable[[Mapping["Check", pl.Expr]], pl.Expr] | None = None

    def fault(self, count: pl.Expr) -> pl.Expr:
        """The fault, if `count` rows were found."""
        noun = pl.when(count == 1).then(pl.lit(" row")).otherwise(pl.lit(" rows"))
        facts = ("\xa0[rows=", count, _facts(self.column, self.argument))
        return pl.when(count > 0).then(sentence(self.before, count, noun, self.after, *facts))


def faults_of(checks: Sequence[Check], counts: Sequence[pl.Expr]) -> list[pl.Expr]:
    """The faults of some checks, from the number of rows that each found."""
    found = dict(zip(checks, counts, strict=True))
    with_message = (check for check in checks if check.before)
    return [
        check.fault(check.how_many(found) if check.how_many else found[check])
        for check in with_message
    ]


def fault(found: pl.Expr, *pieces: str | pl.Expr, argument: str) -> pl.Expr:
    """A fault about an argument: the joined pieces where `found` is true, and otherwise null."""
    return pl.when(found).then(sentence(*pieces, "\xa0[rows=" + _facts(None, argument)))


def as_fault(error: InputError) -> str:
    """The text of a fault, from an error that is known while the plan is built."""
    return f"{error.wording}\xa0[rows={_facts(error.column, error.argument)}"


def _fail_with(message: pl.Expr) -> pl.Expr:
    """A predicate that fails where a message is not null, and is otherwise true."""
    moment = pl.when(message.is_not_null()).then(0).cast(pl.Datetime)
    return moment.dt.replace_time_zone("Europe/London", ambiguous=_MARK + message).is_null()


def row_guard(refusals: Sequence[tuple[pl.Expr, InputError]]) -> pl.Expr:
    """A predicate that fails at a bad row, and is true for every other.

    Each refusal is a condition that marks bad rows, and the error to raise for them.
    """

    def message(error: InputError) -> str:
        python, command = str(error), for_command(error.wording)
        command_wording = "" if command == python else _COMMAND_START + command + _COMMAND_END
        return f"{python}\xa0[rows={_facts(error.column, error.argument)}{command_wording}"

    first = pl.coalesce(pl.when(rows).then(index) for index, (rows, _) in enumerate(refusals))
    found = lookup([message(error) for _, error in refusals], first, pl.String)
    # `_fail_with` makes Polars panic on no rows at all. A branch that no row takes is skipped.
    return pl.when(first.is_not_null()).then(_fail_with(found)).otherwise(True)


def or_refuse(value: pl.Expr, bad: pl.Expr, error: InputError) -> pl.Expr:
    """Each row's value, in an expression that raises the error if `bad` is true for any row.

    `bad` must not be true for a null: inside a `when` branch, Polars turns the rows that do not
    take the branch into nulls.
    """
    return pl.when(row_guard([(bad, error)])).then(value)


def guard(plan: pl.LazyFrame, faults: Sequence[pl.Expr]) -> pl.LazyFrame:
    """Fail with every fault that is not null. Each is about the whole table.

    The predicate reads a whole column, so the optimiser cannot move a later filter or slice
    below it and hide the fault.
    """
    if not faults:
        return plan
    joined, found = (
        pl.concat_str(faults, separator=" ", ignore_nulls=True),
        pl.col("_fault").first(),
    )
    # Several faults are joined into one message, which keeps the facts of the first. With no fault,
    # the message is null.
    wording, facts = found.str.replace_all(_FACTS, ""), found.str.extract(_FACTS, 0)
    python, command = (wording.str.replace_all(TWO_WAYS_PATTERN, group) for group in ("$1", "$2"))
    command_wording = pl.when(python != command).then(
        sentence(_COMMAND_START, command, _COMMAND_END)
    )
    return (
        plan.with_columns(_fault=joined)
        .with_columns(_fault=python + facts + command_wording.fill_null(""))
        .filter(_fail_with(found))
        .drop("_fault")
    )


def recovered(error: BaseException) -> InputError | None:
    """Our error inside that of a failed plan. No other code reads the text of a message."""
    found = _REFUSAL.search(str(error))
    if not found:
        return None
    facts = dict(parse_qsl(found[2]))
    rows = int(facts["rows"]) if "rows" in facts else None
    column, argument = facts.get("column"), facts.get("argument")
    wording = two_ways(found[1], found[3] or found[1])
    return InputError(wording, column=column, argument=argument, rows=rows)


def _facts(column: str | None, argument: str | None) -> str:
    return f"&{urlencode({'column': column or '', 'argument': argument or ''})}]"
