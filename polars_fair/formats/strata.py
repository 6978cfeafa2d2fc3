"""The names of strata inside a plan, and those that a stratum may not have."""

from collections.abc import Iterable, Sequence

from polars_fair.errors import InputError, quoted, two_ways


def stratum_keys(count: int) -> list[str]:
    """Private names for strata, since the caller's may be anything, `*` included."""
    return [f"s{index}" for index in range(count)]


def refuse_collisions(strata: Iterable[str], columns: Sequence[str]) -> None:
    """Refuse a stratum that has the name of a result column."""
    if taken := [name for name in strata if name in columns]:
        how = two_ways(f', as in by=pl.col({taken[0]!r}).alias("stratum")', " in the file")
        message = f"The by column {quoted(taken)} has the name of a result column. Rename it{how}."
        raise InputError(message, column=taken[0], argument="by")
