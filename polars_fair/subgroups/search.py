"""The arguments of `find_subgroups`, and its table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import comb

import polars as pl

from polars_fair.errors import InputError, arg, bad_argument
from polars_fair.formats.counts import EXCLUDED_CASES
from polars_fair.formats.exclusion import is_too_many
from polars_fair.formats.intersections import INTERSECTION, intersection_part
from polars_fair.formats.opening import outcomes_needed
from polars_fair.formats.results import SUBGROUP_COLUMNS
from polars_fair.formats.strata import refuse_collisions
from polars_fair.formats.table import Table
from polars_fair.lazy.collecting import collect
from polars_fair.metrics import Rate, rate_named
from polars_fair.options import Searching
from polars_fair.options.values import as_list, is_whole
from polars_fair.request.resolve import Request
from polars_fair.stats.normal import alpha_of
from polars_fair.subgroups.conjunctions import Conjunctions
from polars_fair.subgroups.peeling import MOST_LISTED, Peeling
from polars_fair.subgroups.profiles import Profiles, profiles_of, tally_profiles

# The limits on a search: its combinations of attributes, those times the patients' distinct
# profiles, and its strata times its models and thresholds.
MOST_COMBINATIONS, MOST_WORK, MOST_SETS = 2_000, 200_000_000, 1_000
_TEXT, _WHOLE = ("rate", "attribute", "group", "note"), ("rank", "n", "denominator", "excluded")
_SCHEMA = {
    n: pl.String if n in _TEXT else pl.Int64 if n in _WHOLE else pl.Float64
    for n in SUBGROUP_COLUMNS
}


@dataclass(frozen=True)
class Search:
    """One call of `find_subgroups`, apart from the rows."""

    depth: int
    rates: Sequence[Rate]
    min_size: int
    alpha: float

    def combinations(self, request: Request) -> int:
        """How many sets of attributes it tries."""
        columns = len(request.grouping.columns)
        return sum(comb(columns, size) for size in range(1, min(self.depth, columns) + 1))

    def check(self, request: Request) -> None:
        """Before any row is read, refuse what cannot be searched."""
        if not request.outcomes:
            raise outcomes_needed()
        if request.grouping.width > 1:
            message = (
                f"A search makes its own intersections. List single columns in {arg('sensitive')}"
            )
            raise InputError(f"{message}, and set {arg('depth')}.", argument="sensitive")
        refuse_collisions((column.name for column in request.grouping.strata), SUBGROUP_COLUMNS)
        if (count := self.combinations(request)) > MOST_COMBINATIONS:
            raise _too_much(f"{count:,} combinations of attributes", MOST_COMBINATIONS)


def resolve_search(options: Searching, confidence: float | None) -> Search:
    """Check the arguments."""
    for name in ("depth", "min_size"):
        if not is_whole(getattr(options, name), 1):
            raise bad_argument(name, "must be a whole number of 1 or more.")
    rates = [*dict.fromkeys(rate_named(name, "rates") for name in as_list(options.rates))]
    if not rates:
        raise bad_argument("rates", "needs at least one rate.")
    if neutral := [rate.name for rate in rates if rate.better is None]:
        raise bad_argument(
            "rates", f"has {neutral[0]!r}, in which neither side is worse. Try 'fnr'."
        )
    if (alpha := alpha_of(confidence)) is None:
        raise bad_argument("confidence", "must be between 0 and 1, such as 0.95.")
    return Search(int(options.depth), rates, int(options.min_size), alpha)


def _too_much(what: str, limit: int) -> InputError:
    advice = f"Lower {arg('depth')}, or give fewer attributes, groups or strata."
    message = f"This search would have {what}, more than the limit of {limit:,}. {advice}"
    return InputError(message, argument="depth")


@dataclass(frozen=True)
class Listed:
    """One subgroup that a search lists.

    Attributes:
        profiles: The profiles of its stratum, model and threshold.
        labels: Its label in each of its columns, by the column's position.
    """

    profiles: Profiles
    labels: Mapping[int, str | None]


@dataclass(frozen=True)
class Searched:
    """What a search gives.

    Attributes:
        found: The result of `find_subgroups`.
        listed: The subgroup in each of its rows.
        table: The counts that were searched, whose groups are numbered profiles.
        columns: The names of the attributes' columns.
        sets: The profiles of each stratum, model and threshold.
    """

    found: pl.DataFrame
    listed: Sequence[Listed]
    table: Table
    columns: Sequence[str]
    sets: Sequence[Profiles]


def searched(request: Request, search: Search) -> Searched:
    """Count the rows, and search each stratum, model and threshold."""
    search.check(request)
    result = search_in(request, collect(tally_profiles(request)), search)
    if result.found.is_empty():
        _refuse_heavy_exclusion(result)
    return result


def _refuse_heavy_exclusion(result: Searched) -> None:
    """An empty list has no row on which to say that much of a group was not searched."""
    too_many = is_too_many(pl.col("excluded").sum(), pl.col("n").sum(), None)
    if EXCLUDED_CASES in result.table.values:
        cases = (pl.col("tp") + pl.col("fn")).sum()
        too_many |= is_too_many(pl.col(EXCLUDED_CASES).sum(), cases, None)
    for profiles in (each for each in result.sets if each.counts["excluded"].sum()):
        for name, labels in zip(result.columns, profiles.labels, strict=True):
            groups = profiles.counts.with_columns(group=labels).group_by("group")
            if groups.agg(lost=too_many)["lost"].any():
                raise InputError(
                    f"No subgroup can be listed, but over a tenth of a group in {name!r}, or of "
                    "its cases, was excluded, which can hide a harm. Find the missing values, or "
                    "filter those rows out to search the others.",
                    column=name,
                    argument="incomplete",
                )


def search_in(
    request: Request, tallied: pl.DataFrame, search: Search, most_sets: int = MOST_SETS
) -> Searched:
    """Search the result of `tally_profiles`."""
    table, sets = profiles_of(request, tallied)
    if (count := len(sets)) > most_sets:
        raise _too_much(f"{count:,} strata, models and thresholds", most_sets)
    names, keys = [column.name for column in request.grouping.columns], table.keys[:-1]
    parts = [pl.LazyFrame(schema={key: table.plan.collect_schema()[key] for key in keys} | _SCHEMA)]
    listed: list[Listed] = []
    for profiles in sets:
        if (work := profiles.counts.height * search.combinations(request)) > MOST_WORK:
            raise _too_much(f"{work:,} pairs of a combination and a profile of values", MOST_WORK)
        conjunctions, rows = Conjunctions(profiles.labels, search.depth), []
        for rate in search.rates:
            peeling = Peeling(profiles.counts, conjunctions, rate, search.min_size)
            found = peeling.subgroups(search.alpha / count / len(search.rates))
            for rank, (conjunction, facts) in enumerate(found, 1):
                labels = dict(zip(*conjunctions.described(conjunction), strict=True))
                listed.append(Listed(profiles, labels))
                named = {names[column]: text for column, text in labels.items()}
                rows.append(_row(rate, rank, named, facts.row(0, named=True), search.alpha))
        own_keys = (pl.lit(profiles.counts[key].head(1)).first() for key in keys)
        parts.append(pl.DataFrame(rows, _SCHEMA, orient="row").lazy().with_columns(own_keys))
    result = pl.concat(parts, how="diagonal")
    published = table.publish(result, [name for name in SUBGROUP_COLUMNS if name != "attribute"])
    ordered = published.select(pl.selectors.by_index(range(len(keys))), *SUBGROUP_COLUMNS)
    return Searched(ordered.collect(), listed, table, names, sets)


def _row(
    rate: Rate,
    rank: int,
    labels: Mapping[str, str | None],
    facts: Mapping[str, float],
    alpha: float,
) -> tuple[object, ...]:
    """One row of the result. Its p-value is scaled to the whole call, which has `alpha`."""
    worse_by = facts["share"] - facts["rest_share"]
    shares = [facts[name] for name in ("share", "rest_share")]
    group, *others = labels.values()
    if others:
        parts = intersection_part(pl.lit(pl.Series([group, *others])))
        group = pl.select(parts.str.join(INTERSECTION)).item()
    notes = ["among the patients in no earlier row of this rate"] if rank > 1 else []
    notes += ["the search stops here, and there may be more"] if rank == MOST_LISTED else []
    return (
        *(
            rate.name,
            rank,
            INTERSECTION.join(labels),
            group,
            round(facts["n"]),
            round(facts["rows"]),
        ),
        *(share if rate.better == "lower" else 1 - share for share in shares),
        *(worse_by, facts["diff_low"], facts["p"] / facts["chance"] * alpha),
        *(worse_by * facts["rows"], round(facts["excluded"]), "; ".join(notes) or None),
    )
