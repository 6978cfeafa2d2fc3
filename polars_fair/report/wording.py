"""Numbers, groups and models in plain words."""

import re
from collections.abc import Sequence

from polars_fair.display import tidy
from polars_fair.formats.intersections import values_by_column
from polars_fair.formats.pools import Pools, member_list
from polars_fair.formats.text import Row

UNDEFINED, NOT_SHOWN = "undefined", "not shown"

# "Black patients" reads well, but "75+ patients" and "Yes patients" do not.
_ADJECTIVE = re.compile(r"(non-)?+[^\W\d_]{3,}([ -][^\W\d_]+){0,2}")
_ANSWERS = re.compile(r"(non-)?(yes|true|false|other|unknown|none|null|low|high|medium)", re.I)
# The patient's own age. A column such as `gestational_age` or `age_at_diagnosis` is not that.
_AGE = re.compile(r"(patient[ _]?)?age[ _-]?(group|band|range|bracket|cat|category|years)?s?", re.I)
# Such as "70+", "18-59", "[70-80)" and "(under 18)". A bare number could be a code.
_BAND = re.compile(
    r"[\[(]?((under|over|[<>]=?|[≤≥]) ?\d+|\d+ ?(\+|([-\u2013,]|to) ?<?\d+|(and|or) (over|older)))"
    r"( years)?[\])]?",
    re.I,
)


def points(share: float, decimals: int = 1) -> str:
    """A share in hundredths. Only 0 is shown as 0, and only 1 as 100."""
    step = 10**-decimals
    if 1e-10 < share * 100 <= step / 2:
        return f"<{step:g}"
    if 1e-10 < 100 - share * 100 <= step / 2:
        return f">{100 - step:g}"
    return f"{round(share * 100, decimals) + 0.0:.{decimals}f}"


def percent(share: float | None, decimals: int = 1) -> str:
    """A share, which may be undefined."""
    return UNDEFINED if share is None else points(share, decimals) + "%"


def decimals_for(first: float, second: float, least_gap: float) -> int:
    """The fewest decimals that show two shares and the lower limit of their gap.

    Whole percentages are used only if the rounded shares differ by exactly the rounded gap.
    """
    whole = abs(round(first * 100) - round(second * 100)) == round(abs(first - second) * 100)
    if whole and min(first, second) >= 0.05 and least_gap >= 0.02:
        return 0
    return 1 if least_gap >= 0.001 else 2


def level(share: float) -> str:
    """A confidence level or a tolerance in hundredths, unrounded."""
    return f"{share * 100:.10g}"


def counted(count: int, one: str, many: str = "") -> str:
    """`1 pair` or `1,200 pairs`."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def listed(items: Sequence[str], last: str = "and") -> str:
    """`a, b and c`."""
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} {last} {items[-1]}"


def patients(attribute: str, label: str | None, pools: Pools, noun: str = "patients") -> str:
    """A group as a sentence names it, such as `Black patients aged 70+ with payer “None”`.

    Args:
        attribute: The group's attribute.
        label: The group's label, or None for the missing group.
        pools: The members of each merged group.
        noun: The word for its people, unless an adjective describes them.
    """
    if label is None:
        return f"{noun} with no recorded {attribute}"
    if label in pools:
        return f"{noun} in the merged group “{member_list(pools[label])}”"
    adjectives: list[str] = []
    ages, others = [], []
    for column, value in values_by_column(attribute, [label])[label].items():
        if _AGE.fullmatch(column) and _BAND.fullmatch(value):
            ages.append("aged " + re.sub(r"^\((under .*)\)$", r"\1", value))
        elif _is_adjective(value) and len(adjectives) < 2:
            adjectives.append(value)
        else:
            others.append(f"{column} “{value}”")
    having = [f"with {listed(others)}"] if others else []
    return " ".join([*adjectives, "patients" if adjectives else noun, *ages, *having])


def the_rest(attribute: str, label: str | None, pools: Pools) -> str:
    """The other known groups together, as the partner of a group."""
    if label is None:
        return f"patients with a recorded {attribute}"
    if _is_adjective(label) and " " not in label and not label.startswith("non-"):
        return f"non-{label} patients"
    return f"patients other than {patients(attribute, label, pools, 'those')}"


def _is_adjective(label: str) -> bool:
    return bool(_ADJECTIVE.fullmatch(label)) and not _ANSWERS.fullmatch(label)


def model(row: Row) -> str:
    """A row's model as a sentence names it."""
    name: str = row["series"]
    if row.get("model") is None:
        return f"the model at {name}" if name else "the model"
    return name if name.casefold().startswith("model") else f"model {name}"


def shortened(text: str, most: int = 40) -> str:
    """A label, with its middle cut out if it is too long for a list."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def capital(text: str) -> str:
    """Text that starts a sentence."""
    return text[:1].upper() + text[1:]


def about(people: float) -> str:
    """A number of people to two significant digits, since the interval supports no more."""
    return f"{max(round(float(f'{people:.2g}')), 1):,}"


def between(row: Row) -> str:
    """Where a pair is, as a sentence says it."""
    first, second = (f"“{shortened(row[side])}”" for side in tidy.PAIR)
    pair = f"{first} and {'the rest' if row['against_rest'] else second}"
    return f"by {tidy.joined(row['attribute'], row['stratum'])}, between {pair}"
