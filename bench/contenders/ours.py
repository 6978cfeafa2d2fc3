"""polars-fair through its public API, and Polars only reading the same columns."""

from typing import Any

import polars as pl

import polars_fair
from bench.worker import Task
from polars_fair.lazy.guards import recovered


def cells(counts: pl.DataFrame) -> list[list[Any]]:
    """The answer that counting contenders share: attribute, group, tp, fp, fn, tn."""
    return [list(row) for row in counts.select("attribute", "group", "tp", "fp", "fn", "tn").rows()]


def audit(files: list[str], **options: Any) -> Task:
    """The whole audit from Parquet, with a plain `collect`."""
    return Task(
        lambda: polars_fair.audit(pl.scan_parquet(files), y_true="y", **options).collect(),
        lambda _: cells(
            polars_fair.counts(pl.scan_parquet(files), y_true="y", **options).collect()
        ),
    )


def audit_in_memory(files: list[str], attributes: list[str], repeats: int) -> Task:
    frame = pl.read_parquet(files)
    options: dict[str, Any] = {"y_true": "y", "y_pred": "p", "sensitive": attributes}
    return Task(
        lambda: polars_fair.audit(frame, **options),
        lambda _: cells(polars_fair.counts(frame, **options)),
        repeats,
    )


def on_scores(files: list[str], method: str, **options: Any) -> Task:
    function = getattr(polars_fair, method)
    return Task(
        lambda: function(pl.scan_parquet(files), y_true="y", y_score="score", **options).collect()
    )


def auroc(files: list[str], sensitive: list[str], exact: bool) -> Task:
    def run() -> pl.DataFrame:
        rows = pl.scan_parquet(files)
        options: dict[str, Any] = {"y_true": "outcome", "y_score": "risk", "sensitive": sensitive}
        if exact:
            return polars_fair.score_metrics(rows, **options).collect()
        return polars_fair.score_metrics(polars_fair.score_counts(rows, **options)).collect()

    def answer(result: pl.DataFrame) -> list[list[Any]]:
        known = result.drop_nulls("group").select("attribute", "group", "n", "auroc")
        return [list(row) for row in known.rows()]

    return Task(run, answer)


def read(files: list[str], attributes: list[str]) -> Task:
    """Decode every value and do next to nothing with it: the floor for any audit in Polars."""

    def run() -> pl.DataFrame:
        scan = pl.scan_parquet(files)
        values = pl.col(attributes)
        if scan.collect_schema()[attributes[0]] == pl.String:
            # Parquet's dictionaries make this the cheapest way to touch every string.
            values = values.cast(pl.Categorical)
        return scan.select(
            pl.col("y", "p").bitwise_or(), values.to_physical().bitwise_or()
        ).collect()

    return Task(run)


def encounters(
    files: list[str], method: str = "audit", in_memory: bool = False, **job: Any
) -> Task:
    """A whole call on the encounter workload. The answer is one total that suits the job."""

    rows = pl.scan_parquet(files)
    frame = rows.select(*job["sensitive"], "outcome", "risk").collect() if in_memory else rows

    def call(name: str) -> pl.DataFrame:
        options = {"y_true": "outcome", "y_score": "risk"} | job
        return getattr(polars_fair, name)(frame, **options).lazy().collect()

    def answer(result: pl.DataFrame) -> list[list[Any]]:
        value = pl.col("mean_score") * pl.col("n")
        if method == "score_counts":
            value = pl.col("score_positives") + pl.col("score_negatives")
        if method == "audit":
            result = call("counts").filter(threshold=0.2)
            value = pl.col("w_tp" if "w_tp" in result else "tp")
        totals = result.group_by("attribute", "group").agg(
            pl.col("n").sum(), value=value.sum().cast(pl.Float64)
        )
        return [list(row) for row in totals.drop_nulls("group").rows()]

    return Task(lambda: call(method), answer)


def large(files: list[str], method: str, rows: int, models: int = 1, **job: Any) -> Task:
    """A call that could exhaust memory, on the first `rows`. An id in `by` must be refused."""

    def run() -> object:
        risks = {f"risk{k}": pl.col("risk") ** (1 + k / 50) for k in range(models)}
        scan = pl.scan_parquet(files, n_rows=rows).with_columns(people=pl.col("patient_id") % 3 + 1)
        scores = risks if models > 1 else "risk"
        plan = getattr(polars_fair, method)(scan, y_true="outcome", y_score=scores, **job)
        try:
            return plan.collect()
        except pl.exceptions.PolarsError as error:
            if getattr(recovered(error), "argument", None) != "max_strata":
                raise
            return None

    return Task(run)


def small_files(files: list[str], folder: str, count: int) -> Task:
    """`read_counts` on one file for each of some postcodes."""
    job = {"y_true": "outcome", "y_score": "risk", "threshold": 0.2, "sensitive": ["race", "sex"]}
    counts = polars_fair.counts(pl.read_parquet(files), **job, by="postcode")
    for index, table in enumerate(counts.partition_by("postcode")[:count]):
        table.write_parquet(f"{folder}/{index}.parquet")
    return Task(lambda: polars_fair.read_counts(folder))


def report(files: list[str], path: str | None, *, scored: bool = True, **options: Any) -> Task:
    """With no `path`, the plain audit of the same rows."""
    model = {"y_score": "risk", "threshold": 0.2} if scored else {"y_pred": pl.col("risk") >= 0.2}
    options |= {"y_true": "outcome", **model}
    if path is None:
        return Task(lambda: polars_fair.audit(pl.scan_parquet(files), **options).collect())
    return Task(lambda: polars_fair.write_report(pl.scan_parquet(files), path=path, **options))


def trend(file: str) -> Task:
    counts = pl.read_parquet(file)
    return Task(lambda: polars_fair.trend(counts, over="month"))


def two_models(files: list[str], method: str, **options: Any) -> Task:
    scores = {"old": "risk", "new": pl.col("risk") ** 1.1}
    options |= {"y_true": "outcome", "y_score": scores, "threshold": 0.2, "confidence": 0.95}
    return Task(lambda: getattr(polars_fair, method)(pl.scan_parquet(files), **options).collect())
