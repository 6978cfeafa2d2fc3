"""How well a score ranks and predicts within each group."""

import polars as pl

from polars_fair.definitions import FPR, SELECTION_RATE, TPR
from polars_fair.errors import bad_argument
from polars_fair.plans import sentence
from polars_fair.scores.bins import Scores, ranked
from polars_fair.scores.ranks import auroc, delong_variance
from polars_fair.stats.auroc import with_auroc_limits
from polars_fair.stats.normal import alpha_of, tail
from polars_fair.tables.pairs import group_name, note_of


def summaries(scores: Scores, confidence: float | None) -> pl.LazyFrame:
    """The plan of `score_metrics`."""
    alpha = alpha_of(confidence)
    if (scores.edges[0], scores.edges[-1]) != (0, 1):
        raise bad_argument("bins", "must run from 0 to 1 for score_metrics.")
    n, events, total = pl.col("n"), pl.col("events"), pl.col("total")
    mixed = (events > 0) & (events < n)
    plan = pl.concat(
        _by_group(own, scores.keys, with_variance=alpha is not None) for own in ranked(scores)
    )
    plan = plan.with_columns(pl.when(mixed).then("auroc"))
    columns: dict[str, pl.Expr] = {"n": n, "auroc": pl.col("auroc")}
    if alpha is not None:
        plan = with_auroc_limits(plan, events, n - events, tail(alpha / 2))
        columns |= {name: pl.col(name) for name in ("auroc_low", "auroc_high")}
    probable = pl.col("probabilities") & (n > 0)
    columns |= {
        "brier": pl.when(probable).then(pl.col("errors") / n),
        "observed_expected": pl.when(probable & (total > 0)).then(events / total),
        "ece": pl.when(probable).then(pl.col("misses") / n),
        "excluded": pl.col("excluded"),
        "note": _note(mixed, with_interval=alpha is not None),
    }
    table = scores.table(plan.with_columns(**columns), [])
    return table.publish(table.plan, ["group", *columns])


def _by_group(plan: pl.LazyFrame, keys: list[str], *, with_variance: bool) -> pl.LazyFrame:
    """Each group's sums and ranks. A second group-by would copy every list of ranks again."""
    outcome, total = pl.col("outcome"), pl.col("total")
    # The sort finds its work done, unless values that share a label have been merged.
    positives, negatives = (
        pl.col("ranks").filter(outcome == y).explode(empty_as_null=False).sort() for y in (1, 0)
    )
    ranks = {"auroc": auroc(positives, negatives)}
    if with_variance:
        ranks["variance"] = delong_variance(positives, negatives)
    miss = (pl.col("events") - total).sum().abs()
    return (
        plan.with_columns(
            errors=pl.col("squares") + outcome * (pl.col("n") - 2 * total),
            probabilities=(pl.col("outside") == 0).all().over("model"),
            misses=(miss / pl.len()).over(*keys, "bin"),
        )
        .group_by(keys)
        .agg(
            pl.col("n", "events", "excluded", "total", "misses").sum(),
            pl.col("errors").sum().clip(0),
            pl.col("probabilities").first(),
            **ranks,
        )
    )


def _note(mixed: pl.Expr, *, with_interval: bool) -> pl.Expr:
    n, events = pl.col("n"), pl.col("events")

    def reason(condition: pl.Expr, text: str) -> pl.Expr:
        return pl.when(condition).then(sentence(text, " in ", group_name(pl.col("group"))))

    reasons = [
        reason(events == 0, TPR.undefined_when),
        reason(events == n, FPR.undefined_when),
        pl.when(~pl.col("probabilities"))
        .then(pl.lit("scores outside 0 to 1 are not probabilities"))
        .otherwise(reason(pl.col("total") == 0, "every score is 0")),
    ]
    if with_interval:
        once = mixed & pl.col("variance").is_null()
        reasons.append(reason(once, "no interval: an outcome occurs only once"))
    return pl.coalesce(reason(n == 0, SELECTION_RATE.undefined_when), note_of(*reasons))
