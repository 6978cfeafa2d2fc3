"""What a report can say about scores, which takes more passes over the patient rows."""

import math
from dataclasses import dataclass, field, replace

import polars as pl

from polars_fair.counting.counts import count
from polars_fair.definitions import CALIBRATION_GAP, COMPARISON_COLUMNS
from polars_fair.display import tidy
from polars_fair.options import Comparing, Counting
from polars_fair.plans import collect
from polars_fair.plots.curves import CALIBRATION_COLUMNS
from polars_fair.report.data import Data, judged
from polars_fair.report.wording import listed
from polars_fair.request.models import model_columns
from polars_fair.request.resolve import Request, resolve_request
from polars_fair.request.scores import PROBABILITIES, resolve_range, score_values, widened
from polars_fair.scores.bins import resolve_scores, summed
from polars_fair.scores.calibration import calibration_gaps, curves
from polars_fair.scores.score_metrics import summaries
from polars_fair.tables.rates import rates

# AUROC is the one step that holds scores in memory. Everything else would scale to any size.
MAX_SCORES_HELD = 50_000_000
_MOST_STEPS = 25
_BINS = 10
_METRIC_COLUMNS = (
    *("group", "n", "brier", "observed_expected", "ece", "excluded", "note"),
    *("auroc" + suffix for suffix in tidy.LIMITS),
)


@dataclass
class Scoring:
    """The tables on scores, ready for showing, and the reason for each that is left out."""

    curves: pl.DataFrame | None = None
    gaps: pl.DataFrame | None = None
    metrics: pl.DataFrame | None = None
    sweep: pl.DataFrame | None = None
    left_out: list[str] = field(default_factory=list)


def from_counts(data: Data, *, protected: bool) -> Scoring:
    """What is left when the patient rows are not at hand, or their scores may not be shown."""
    if "threshold" not in data.groups.columns or data.groups.is_empty():
        return Scoring()
    if protected:
        reason = (
            "Calibration, AUROC and other thresholds are left out. They divide patients by score, "
            "so small counts could be worked out from them."
        )
        return Scoring(left_out=[reason])
    sweep = data.groups if tidy.is_sweep(data.groups) else None
    absent = "Calibration, AUROC and other thresholds" if sweep is None else "Calibration and AUROC"
    reason = f"{absent} are left out: they need patient rows, and this report is made from counts."
    return Scoring(sweep=sweep, left_out=[reason])


def from_rows(
    frame: pl.DataFrame | pl.LazyFrame,
    request: Request,
    options: Counting,
    pairing: Comparing,
    data: Data,
) -> Scoring:
    """Every table on scores that would be right for these rows."""
    given, sampling = options.y_score, request.sampling
    if given is None:
        return Scoring()
    columns = model_columns(request.source, given, "y_score")
    limits, (least, most) = resolve_range(options.score_range), widened(PROBABILITIES, pl.Float64())
    values = [score_values(column, limits)[0].cast(pl.Float64) for _, column in columns]
    ranges = dict(zip((name for name, _ in columns), _ranges(frame, values), strict=True))
    found = Scoring(sweep=_sweep(frame, request, options, ranges, data))
    cohort = replace(options, threshold=None, cluster=None)
    if ignored := cohort.unsupported("scores"):
        found.left_out.append(
            f"Calibration and AUROC are left out: they would ignore the {listed(ignored)}."
        )
        return found
    confidence = None if sampling.cluster else data.confidence
    if sampling.cluster:
        found.left_out.append(
            "Calibration and AUROC have no intervals, and calibration is not compared between "
            "groups: both would treat a patient's several rows as independent."
        )
    if data.groups["n"].sum() <= MAX_SCORES_HELD:
        plan = summaries(resolve_scores(frame, cohort, _BINS), confidence)
        found.metrics = tidy.tidy(plan, _METRIC_COLUMNS)
    else:
        found.left_out.append(
            f"AUROC is left out: it would hold more than {MAX_SCORES_HELD:,} scores in memory."
        )
    if others := [name for name, (low, high, _) in ranges.items() if low < least or high > most]:
        whose = "" if others == [None] else f" for {listed([*map(str, others)])}"
        found.left_out.append(
            f"Calibration is left out{whose}: scores outside 0 to 1 are not probabilities."
        )
    if len(others) < len(columns):
        if others:
            # The models that remain must still be judged on the rows that every model has.
            whole = pl.all_horizontal(value.is_not_null() for value in values)
            given = {str(n): pl.when(whole).then(c.expr) for n, c in columns if n not in others}
        scores = summed(resolve_scores(frame, replace(cohort, y_score=given), _BINS))
        found.curves = tidy.tidy(curves(scores, confidence), CALIBRATION_COLUMNS)
        if not sampling.cluster:
            wide = tidy.tidy(calibration_gaps(scores, pairing), COMPARISON_COLUMNS)
            found.gaps = judged(tidy.named_pairs(wide), CALIBRATION_GAP, data.comparison)
    return found


def _ranges(
    frame: pl.DataFrame | pl.LazyFrame, values: list[pl.Expr]
) -> list[tuple[float, float, list[float]]]:
    """Each score's least and greatest value, and round thresholds across it."""
    ends = []
    for value in values:
        finite = pl.when(value.is_finite()).then(value)
        ends += [value.min(), value.max(), finite.min(), finite.max()]
    plan = frame.lazy().select(end.fill_null(0).alias(str(i)) for i, end in enumerate(ends))
    row = collect(plan).row(0)
    return [(row[i], row[i + 1], _round_steps(*row[i + 2 : i + 4])) for i in range(0, len(row), 4)]


def _round_steps(low: float, high: float) -> list[float]:
    """Round numbers from `low` to `high`, which are patients' values and must not be shown."""
    least = high / _MOST_STEPS - low / _MOST_STEPS
    if least < 1e-300:
        return []
    power = math.floor(math.log10(least))
    size = next(size for size in (1, 2, 5, 10) if size * 10.0**power >= least)
    step = size * 10.0**power
    multiples = range(math.ceil(low / step), math.floor(high / step) + 1)
    return [float(f"{multiple * size}e{power}") for multiple in multiples]


def _sweep(
    frame: pl.DataFrame | pl.LazyFrame,
    request: Request,
    options: Counting,
    ranges: dict[str | None, tuple[float, float, list[float]]],
    data: Data,
) -> pl.DataFrame:
    """The caller's own sweep, or else one around each model's threshold, which is its `marker`."""
    if tidy.is_sweep(data.groups):
        return data.groups
    steps = {model.name: [*model.thresholds, *ranges[model.name][2]] for model in request.models}
    named = {str(name): own for name, own in steps.items()}
    wider = resolve_request(frame, replace(options, threshold=steps.get(None, named)))
    swept = rates(count(wider).counts(), confidence=data.confidence)
    table = tidy.tidy(swept, tidy.RATE_COLUMNS)
    used = {model.name: model.thresholds[0] for model in request.models}
    marker = pl.lit(used[None]) if None in used else pl.col("model").replace_strict(used)
    return table.with_columns(marker=marker)
