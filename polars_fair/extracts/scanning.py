"""A LazyFrame from a file as people save it, or from Arrow or pandas data."""

import os
from collections.abc import Sequence
from typing import Any

import polars as pl

from polars_fair.errors import InputError, type_name
from polars_fair.extracts.columnar import scan_object, with_pandas_labels
from polars_fair.extracts.extract import ColumnRoles, open_extract
from polars_fair.options import ReadOptions
from polars_fair.options.values import as_list


def scan_source(
    source: Any, options: ReadOptions, text: str | Sequence[str] | None
) -> pl.LazyFrame:
    """The plan of `scan`."""
    if isinstance(source, str | os.PathLike | list | tuple):
        return open_extract(source, options, ColumnRoles(text=as_list(text)))
    if (plan := scan_object(source)) is None:
        advice = "Pass a path, a pandas frame, a pyarrow Dataset, or anything that streams Arrow."
        raise InputError(f"scan cannot read {type_name(source)}. {advice}", argument="source")
    if options.given() or text is not None:
        raise InputError("The options of scan apply to files. Leave them out for data in memory.")
    return with_pandas_labels(plan)
