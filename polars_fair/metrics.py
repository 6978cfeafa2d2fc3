"""The rates and metrics, each declared once."""

from dataclasses import dataclass
from typing import Literal

from polars_fair.errors import bad_argument, unknown_name

Cell = Literal["tp", "fp", "fn", "tn"]
CELLS: tuple[Cell, ...] = ("tp", "fp", "fn", "tn")
OUTCOME_AND_PREDICTION = {"tp": (1, 1), "fp": (0, 1), "fn": (1, 0), "tn": (0, 0)}


@dataclass(frozen=True)
class Harm:
    """How the report's findings describe a gap in a rate.

    Attributes:
        sentence: The finding's template. `{shares}` becomes text such as "47% of Black patients and
            30% of White patients", and `{outcome}` text such as "had surgery".
        people: What the harmed cases are called, such as "false alarms". `{unit}` becomes "patient"
            or "case".
        when_low: Whether a low rate is the harm. The finding then quotes 1 minus the rate.
        is_error: Whether this is an error rate that does not depend on how common the outcome is.
    """

    sentence: str
    people: str
    when_low: bool = False
    is_error: bool = False


@dataclass(frozen=True)
class Rate:
    """A share of one group's confusion cells.

    Attributes:
        name: Its column in results.
        title: Its name in headings.
        numerator: The cells that are added up above the line.
        denominator: The cells that are added up below the line.
        undefined_when: The reason that a note gives when the denominator is 0.
        meaning: Its definition in plain words.
        clinical: The name that clinicians know it by, if that is not the title.
        harm: How the report's findings describe a gap in it.
        aliases: Other names that the caller may use.
        better: Which way is better for patients, if either is.
    """

    name: str
    title: str
    numerator: tuple[Cell, ...]
    denominator: tuple[Cell, ...] = CELLS
    undefined_when: str = "no rows counted"
    meaning: str = ""
    clinical: str = ""
    harm: Harm | None = None
    aliases: tuple[str, ...] = ()
    better: Literal["higher", "lower"] | None = None

    @property
    def plain_title(self) -> str:
        return self.clinical or self.title


@dataclass(frozen=True)
class Metric:
    """The sum of the absolute differences between two groups in one or more rates.

    Attributes:
        name: Its column in results.
        title: Its name in headings.
        parts: The rates whose differences are added up.
        default: Whether it is computed when the caller names no metrics.
        aliases: Other names that the caller may use.
        asks: The question that it answers, for the report.
        matters: What a gap in it means for patients, for the report.
    """

    name: str
    title: str
    parts: tuple[Rate, ...]
    default: bool = True
    aliases: tuple[str, ...] = ()
    asks: str = ""
    matters: str = ""

    @property
    def needs_outcome(self) -> bool:
        """Whether it needs `y_true`: one of its rates separates tp from fp, or fn from tn."""
        sets = [cells for rate in self.parts for cells in (rate.numerator, rate.denominator)]
        return any(("tp" in s) != ("fp" in s) or ("fn" in s) != ("tn" in s) for s in sets)


PREVALENCE = Rate(
    "prevalence",
    "Prevalence",
    ("tp", "fn"),
    meaning="Had the outcome, of all patients",
    clinical="With the outcome",
)
SELECTION_RATE = Rate(
    "selection_rate",
    "Selection rate",
    ("tp", "fp"),
    meaning="Flagged, of all patients",
    clinical="Share flagged",
    harm=Harm("{model} flagged {shares}.", "flags"),
)
TPR = Rate(
    "tpr",
    "Recall",
    ("tp",),
    ("tp", "fn"),
    "no positive outcomes",
    meaning="Flagged, of those with the outcome",
    clinical="Sensitivity",
    aliases=("sensitivity", "recall"),
    better="higher",
    harm=Harm(
        "Of those who {outcome}, {model} missed {shares}.",
        "missed {unit}s",
        when_low=True,
        is_error=True,
    ),
)
FPR = Rate(
    "fpr",
    "False positive rate",
    ("fp",),
    ("fp", "tn"),
    "no negative outcomes",
    meaning="Flagged, of those without the outcome",
    clinical="False alarm rate",
    better="lower",
    harm=Harm(
        "Of those without the outcome, {model} flagged {shares}.",
        "false alarms",
        is_error=True,
    ),
)
TNR = Rate(
    "tnr",
    "Specificity",
    ("tn",),
    ("fp", "tn"),
    "no negative outcomes",
    meaning="Not flagged, of those without the outcome",
    aliases=("specificity",),
    better="higher",
)
FNR = Rate(
    "fnr",
    "False negative rate",
    ("fn",),
    ("tp", "fn"),
    "no positive outcomes",
    meaning="Not flagged, of those with the outcome",
    better="lower",
)
PPV = Rate(
    "ppv",
    "Precision",
    ("tp",),
    ("tp", "fp"),
    "no positive predictions",
    meaning="Had the outcome, of those flagged",
    clinical="Positive predictive value",
    aliases=("precision",),
    better="higher",
    harm=Harm("A flag from {model} was a false alarm for {shares}.", "false alarms", when_low=True),
)
NPV = Rate(
    "npv",
    "Negative predictive value",
    ("tn",),
    ("fn", "tn"),
    "no negative predictions",
    meaning="Without the outcome, of those not flagged",
    better="higher",
)
FALSE_OMISSION_RATE = Rate(
    "false_omission_rate",
    "False omission rate",
    ("fn",),
    ("fn", "tn"),
    "no negative predictions",
    meaning="Had the outcome, of those not flagged",
    better="lower",
    harm=Harm("Of those that {model} did not flag, {shares} {outcome}.", "missed {unit}s"),
)
ACCURACY = Rate(
    "accuracy",
    "Accuracy",
    ("tp", "tn"),
    meaning="Predicted correctly, of all patients",
    better="higher",
    harm=Harm("{model} was wrong for {shares}.", "errors", when_low=True),
)

RATES = (PREVALENCE, SELECTION_RATE, TPR, FPR, TNR, FNR, PPV, NPV, FALSE_OMISSION_RATE, ACCURACY)

METRICS = (
    Metric(
        "independence",
        "Independence",
        (SELECTION_RATE,),
        aliases=("demographic_parity",),
        asks="Are groups flagged equally often?",
        matters="This ignores who needed the flag. Where the outcome is more common in one group, "
        "an accurate model flags that group more often too.",
    ),
    Metric(
        "equalized_odds",
        "Equalized odds",
        (TPR, FPR),
        asks="Are patients with the same outcome flagged equally often?",
        matters="A gap means that one group has more missed cases, or more false alarms.",
    ),
    Metric(
        "overall_accuracy_equality",
        "Overall accuracy equality",
        (ACCURACY,),
        asks="Is the model right equally often?",
        matters="Missed cases and false alarms count the same here, so more of one can hide fewer "
        "of the other. With a rare outcome, flagging nobody is very accurate.",
    ),
    Metric(
        "sufficiency",
        "Sufficiency",
        (PPV, FALSE_OMISSION_RATE),
        asks="Does a flag, or its absence, mean the same in every group?",
        matters="A gap means that the same result from the model stands for a different risk, "
        "depending on the patient's group.",
    ),
    Metric(
        "equal_opportunity",
        "Equal opportunity",
        (TPR,),
        default=False,
        asks="Are patients with the outcome found equally often?",
        matters="A gap means that one group has more missed cases.",
    ),
    Metric(
        "predictive_equality",
        "Predictive equality",
        (FPR,),
        default=False,
        asks="Are false alarms equally common?",
        matters="A gap means that one group is flagged needlessly more often.",
    ),
    Metric(
        "predictive_parity",
        "Predictive parity",
        (PPV,),
        default=False,
        asks="Is a flag right equally often?",
        matters="A gap means that a flag stands for a different risk in each group.",
    ),
)


def metric_named(name: object, argument: str = "metrics") -> Metric:
    """Look a metric up by its name or an alias."""
    known = {spelling: m for m in METRICS for spelling in (m.name, *m.aliases)}
    if not isinstance(name, str) or name not in known:
        if metric := _metric_of_rate(name):
            fault = (
                f"takes metrics, and {name!r} is a rate. For the gap in it, use {metric.name!r}."
            )
            raise bad_argument(argument, fault)
        raise unknown_name("metric", name, known, argument)
    return known[name]


def _metric_of_rate(name: object) -> Metric | None:
    """The simplest metric that holds the gap in a rate, or in one minus that rate."""
    named = (r for r in RATES if str(name).casefold() in (r.name, *r.aliases))
    if (rate := next(named, None)) is None:
        return None
    opposite = {*rate.denominator} - {*rate.numerator}
    holders = [
        metric
        for metric in METRICS
        for part in metric.parts
        if part.denominator == rate.denominator
        and {*part.numerator} in ({*rate.numerator}, opposite)
    ]
    return min(holders, key=lambda metric: len(metric.parts), default=None)


def rate_named(name: object, argument: str) -> Rate:
    """Look a rate up by its column's name or an alias."""
    known = {spelling: rate for rate in RATES for spelling in (rate.name, *rate.aliases)}
    if not isinstance(name, str) or name not in known:
        titled = {t.casefold(): r.name for r in RATES for t in (r.title, r.plain_title)}
        if column := titled.get(str(name).casefold().replace("_", " ")):
            raise bad_argument(argument, f"takes the rate {name!r} by the name {column!r}.")
        raise unknown_name("rate", name, known, argument)
    return known[name]


# These gaps are between scores. They are not made of rates, but `worst` and `check` take them.
CALIBRATION_GAP, AUROC_GAP = "calibration_gap", "auroc_gap"
SCORE_GAPS = {CALIBRATION_GAP: "Calibration gap", AUROC_GAP: "AUROC gap"}

GAP_TITLES = {metric.name: metric.title for metric in METRICS} | SCORE_GAPS
GAPS = tuple(GAP_TITLES)
