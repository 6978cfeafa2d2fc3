"""SAS, Stata and SPSS files, whose numbers may stand for labels."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from mmap import ACCESS_READ, mmap
from pathlib import Path

import polars as pl

from polars_fair.errors import missing_extra
from polars_fair.extracts.paths import corrupt, named, reading
from polars_fair.extracts.streaming import scan_batches
from polars_fair.extracts.values import first_rows
from polars_fair.labels import coded_type, label

_XPT_RECORD = 80


def scan_labelled(path: Path, suffix: str, wanted: Mapping[str, bool]) -> pl.LazyFrame:
    """A column shows its labels if they are `wanted`, or else if most of its values have one."""
    try:
        import polars_readstat as readstat
    except ImportError:
        raise missing_extra(f"Reading {named(path)}", "stats") from None
    catalogs = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    with reading(path, Exception):
        file = readstat.ScanReadstat(
            f"{path}.{suffix}" if (misnamed := path.suffix != f".{suffix}") else str(path),
            data=path.read_bytes() if misnamed else None,
            catalog=next(
                (str(c) for c in catalogs if suffix in ("sas7bdat", "xpt") and c.exists()), None
            ),
            missing_string_as_null=True,
            preserve_order=True,
        )
        _check_whole(path, suffix, file.metadata)
        variables = file.metadata.get("variables", ())
        labels = file.catalog_labels or {v["name"]: v.get("value_labels") for v in variables}

    def batches(names: Sequence[str]) -> Iterator[pl.DataFrame]:
        with reading(path, Exception):
            yield from file.df.select(pl.selectors.by_name(names)).collect_batches()

    plan = scan_batches(batches, file.schema)
    codes = {name: _codes(own, file.schema[name]) for name, own in labels.items() if own}
    texts = {name: label(pl.col(name), file.schema[name]) for name in codes}
    sample = first_rows(plan.select(**texts)) if texts else pl.DataFrame()
    return plan.with_columns(
        text.replace(codes[name]).cast(coded_type(codes[name])).alias(name)
        for name, text in texts.items()
        if wanted.get(name.casefold(), _mostly(sample[name], codes[name]))
    )


def _check_whole(path: Path, suffix: str, facts: Mapping[str, int]) -> None:
    """The reader would take a SAS file that is cut short for a whole one."""
    size = path.stat().st_size
    if suffix == "sas7bdat":
        if size < facts["header_length"] + facts["page_count"] * facts["page_size"]:
            raise corrupt(path)
    elif suffix == "xpt":
        with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as content:
            rows = size - content.find(b"HEADER RECORD*******OBS") - _XPT_RECORD
            if size % _XPT_RECORD or content[size - rows % facts["row_length"] :].strip():
                raise corrupt(path, "is truncated or corrupt, or holds several data sets")


def _codes(labels: Mapping[object, str], dtype: pl.DataType) -> dict[str, str]:
    """Each label, by the text that its code has as a group."""
    keys = pl.Series("code", [*map(str, labels)]).str.strip_chars()
    if dtype.is_numeric():
        keys = pl.select(
            label(pl.lit(keys).cast(pl.Float64, strict=False), pl.Float64())
        ).to_series()
    pairs = zip(keys, labels.values(), strict=True)
    return {code: text.strip() for code, text in pairs if code and text.strip()}


def _mostly(values: pl.Series, codes: Collection[str]) -> bool:
    seen = {*values.drop_nulls()}
    return 2 * len(seen - {*codes}) <= len(seen)
