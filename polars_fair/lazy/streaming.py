"""A LazyFrame over frames that Python produces one at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import polars as pl
from polars.io.plugins import register_io_source


def scan_batches(
    batches: Callable[[Sequence[str]], Iterable[pl.DataFrame]], schema: Mapping[str, pl.DataType]
) -> pl.LazyFrame:
    """A plan over batches. Each collect calls the function anew, with the columns it needs."""

    def source(
        columns: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        # Counting rows needs no column, but a frame without one has no height.
        names = list(schema) if columns is None else columns or list(schema)[:1]
        for batch in batches(names):
            frame = pl.DataFrame([batch[name] for name in names])
            if limit is not None:
                frame = frame.head(limit)
                limit -= frame.height
            yield frame if predicate is None else frame.filter(predicate)
            if limit == 0:
                return

    return register_io_source(source, schema=schema)
