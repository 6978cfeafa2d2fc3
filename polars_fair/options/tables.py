"""The options on what is made from counts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

from polars_fair.metrics import METRICS
from polars_fair.options import command_line
from polars_fair.options.command_line import COLUMN, SWITCH, choice, many, one
from polars_fair.options.declaring import Section, option
from polars_fair.options.values import (
    Adjust,
    Allowed,
    Groups,
    Tolerance,
    Versus,
)


@dataclass(frozen=True, eq=False)
class Comparing(Section):
    """The options on pairs of groups."""

    heading = "what to compare"

    versus: Versus = option(
        "pairs",
        '"pairs" for every pair; "rest" for each group against all other known groups; "largest" '
        "for each against the largest.",
        command_line.VERSUS, 'A dict such as `{"race": "White"}` names a reference.',
    )  # fmt: skip
    groups: Groups | None = option(
        None,
        "Keeps only the rows of these groups.",
        command_line.GROUPS,
        'Such as `{"race": "White"}`.',
    )
    metrics: str | Sequence[str] | None = option(
        None,
        f"By default {', '.join(m.name for m in METRICS if m.default)}. "
        f"The others are {', '.join(m.name for m in METRICS if not m.default)}. "
        "demographic_parity is another name for independence.",
        many("METRIC", hint="Or, alone and with no threshold, auroc_gap or calibration_gap."),
    )
    parts: bool = option(False, "Adds each rate's difference, group 1 minus 2: tpr_diff.", SWITCH)
    ratios: bool = option(False, "Adds each rate's ratio, group 1 over 2: tpr_ratio.", SWITCH)
    confidence: float | None = option(
        None, "Adds intervals at this level, such as 0.95, and p-values.", command_line.LEVEL
    )
    adjust: Adjust | None = option(
        None,
        '"holm" or "bh" corrects the p-values for their number. Intervals stay as they are.',
        choice(get_args(Adjust)),
    )
    simultaneous: bool = option(
        False,
        "Makes the metrics' lower limits hold for the whole table at once. It needs a confidence "
        "level.",
        SWITCH,
    )
    standardize: str | Sequence[str] | None = option(
        None,
        "Strata that are case mix, such as an age band. Each pair is compared at one common mix of "
        "them.",
        many("COLUMN"), "It adds coverage_1 and coverage_2.", role="label",
    )  # fmt: skip
    # This option is declared in `Counting`. It is repeated here because it also decides how the
    # labels in `versus` and `groups` are matched.
    exact_labels: bool = False


@dataclass(frozen=True, eq=False)
class Checking(Section):
    """The options of a check."""

    heading = "what passes"

    tolerance: Tolerance | None = option(
        None,
        "The largest acceptable gap: 0.05 is five points. There is no default: it is your "
        "decision.",
        command_line.TOLERANCE, "A dict of metric to that checks only the metrics that it names.",
    )  # fmt: skip
    allow: Allowed | Sequence[Allowed] = option(
        (),
        'Verdicts to let through as well: "inconclusive", "undefined" or both.',
        choice(get_args(Allowed), several=True),
    )
    max_excluded: float | None = option(
        None,
        "A pair fails if more than this share of either group's rows was excluded. Without it, a "
        "pair is undefined if more than a tenth were, and at least 10 rows.",
        one("SHARE", float),
    )


@dataclass(frozen=True, eq=False)
class Bounding(Section):
    """The limits on each group's own rates, for a check or a choice of thresholds."""

    heading = "what every group must get"

    at_least: Mapping[str, float] | None = option(
        None,
        "Rates that every group must reach.",
        command_line.BOUNDS,
        'Such as `{"sensitivity": 0.8}`.',
    )
    at_most: Mapping[str, float] | None = option(
        None, "Rates that no group may exceed.", command_line.BOUNDS, 'Such as `{"fpr": 0.2}`.'
    )


@dataclass(frozen=True, eq=False)
class Choosing(Bounding):
    """The options on a choice of thresholds, besides the tolerance and its margin."""

    heading = "what to choose"

    miss_cost: float | None = option(
        None,
        "How many false alarms one missed case is worth. There is no default: it is a clinical "
        "decision.",
        one("COST", float),
    )
    capacity: float | None = option(
        None,
        "The largest share of all patients that may be flagged. Only with a shared threshold.",
        one("SHARE", float),
    )
    per_group: str | tuple[str, ...] | None = option(
        None,
        "Each group of this attribute gets its own threshold. By default all share one.",
        command_line.ATTRIBUTE,
    )
    exempt: Groups | None = option(
        None,
        "Groups too small to judge. No constraint holds for them, and they get the cheapest shared "
        "threshold in place of one of their own.",
        command_line.GROUPS, 'Such as `{"sex": ["Other", None]}`.',
    )  # fmt: skip


@dataclass(frozen=True, eq=False)
class Watching(Section):
    """The options on change over time."""

    heading = "what to watch"

    over: str | None = option(None, "The stratum that holds the periods.", COLUMN)
    baseline: int = option(6, "How many of the first periods are the reference.", one("N", int))
    horizon: int = option(
        24,
        "How many periods after those get half of the chance of a false alarm. Each doubling of "
        "the time watched gets half of the rest.",
        one("N", int),
    )
    levels: bool = option(
        False,
        "Watches each group's own rates, and the cohort's, in place of the differences.",
        SWITCH,
    )
    min_change: float = option(
        0.0, "The smallest change worth an alarm, such as 0.05.", one("SHARE", float)
    )


@dataclass(frozen=True, eq=False)
class Searching(Section):
    """The options on a search for subgroups, besides its confidence level."""

    heading = "what to search"

    depth: int = option(3, "The most attributes in one subgroup.", one("N", int))
    rates: str | Sequence[str] = option(
        ("fnr", "fpr"), "The rates in which a subgroup may be worse off.", many("RATE")
    )
    min_size: int = option(
        20, "The fewest patients that a subgroup must have in a rate's denominator.", one("N", int)
    )


@dataclass(frozen=True, eq=False)
class Reporting(Section):
    """The options on what readers are shown."""

    heading = "output"

    min_count: int | None = option(
        None, "Merges groups until no count above 0 is below this.", one("N", int)
    )
    title: str | None = option(None, "The report's heading.", one("TEXT"))
    outcome: str | None = option(
        None, 'Completes "the patients who ...", such as "went on to surgery".', one("TEXT")
    )
    about: Mapping[str, str] | None = option(
        None,
        "What readers must know and the data cannot say: the model, the period, the intended use "
        "and anything else.",
        command_line.ABOUT, 'Such as `{"Model": "version 2.1", "Period": "2025"}`.',
    )  # fmt: skip
