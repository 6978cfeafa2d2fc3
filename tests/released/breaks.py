"""Each deliberate break: how its changelog entry starts, and the probes that show it."""

DELIBERATE = {
    "`check` and `enforce` judge on evidence": ["check", "enforce"],
    "Clustered counts have a row for each bucket": ["counts, clustered"],
    "A tolerance of 1 or more is refused": [
        "check rows.csv --y-true known --y-score risk_b --threshold 0.2 --sensitive race "
        "--tolerance 5 --format json"
    ],
    "The report has `min_count=11`": ["polars_fair.write_report min_count"],
    "`polars-fair report` no longer takes `--path`": [
        "report --path",
        "report --counts c.parquet --by --metrics independence --path r.html",
    ],
    "In the report, `confidence=None`": ["polars_fair.write_report confidence"],
}
