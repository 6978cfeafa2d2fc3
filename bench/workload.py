"""The synthetic workloads, written once as Parquet."""

import hashlib
from dataclasses import dataclass

import numpy as np
import polars as pl

from bench.harness import WORK, progress

REFERENCE = (
    ("sex", 2),
    ("race", 6),
    ("ethnicity", 3),
    ("age", 6),
    ("insurance", 4),
    ("language", 5),
    ("region", 20),
    ("income", 10),
)
_FILE_ROWS = 10_000_000
_CHUNK_ROWS = 1_000_000


@dataclass(frozen=True)
class Workload:
    """An outcome `y` (17% positive), predictions `p`, `p1`... (20% wrong), and attributes.

    Level k of an attribute, labelled like `race level 3`, has a frequency proportional to 1/k.
    The `site`, if any, is uniform. Past `distinct_files` files of 10M rows, the files repeat.
    """

    levels: tuple[tuple[str, int], ...] = REFERENCE
    enum: bool = False
    models: int = 1
    sites: int = 0
    score: bool = False
    distinct_files: int = 5

    @property
    def attributes(self) -> list[str]:
        return [name for name, _ in self.levels]

    @property
    def predictions(self) -> list[str]:
        return ["p", *(f"p{index}" for index in range(1, self.models))]

    def files(self, rows: int) -> list[str]:
        """Parquet files with so many rows in all."""
        full, rest = divmod(rows, _FILE_ROWS)
        sizes = [_FILE_ROWS] * full + [rest] * bool(rest)
        return [self._file(size, index % self.distinct_files) for index, size in enumerate(sizes)]

    def _file(self, rows: int, seed: int) -> str:
        name = hashlib.sha256(repr(self).encode()).hexdigest()[:12]
        path = WORK / f"{name}-{rows}-{seed}.parquet"
        if not path.exists():
            progress(f"Generating {rows:,} synthetic rows")
            WORK.mkdir(parents=True, exist_ok=True)
            random = np.random.default_rng(seed)
            sizes = [min(_CHUNK_ROWS, rows - start) for start in range(0, rows, _CHUNK_ROWS)]
            frame = pl.concat(self._chunk(size, random) for size in sizes).lazy()
            if not self.enum:
                frame = frame.with_columns(pl.selectors.enum().cast(pl.String))
            frame.sink_parquet(partial := path.with_suffix(".partial"))
            partial.rename(path)
        return str(path)

    def _chunk(self, rows: int, random: np.random.Generator) -> pl.DataFrame:
        def drawn(name: str, weights: np.ndarray) -> pl.Series:
            labels = [f"{name} level {k + 1}" for k in range(len(weights))]
            picks = random.choice(len(weights), rows, p=weights / weights.sum())
            return pl.Series(name, labels, pl.Enum(labels)).gather(picks)

        y = random.random(rows) < 0.17
        columns = [pl.Series("y", y, pl.Int8)]
        columns += [
            pl.Series(p, y ^ (random.random(rows) < 0.2), pl.Int8) for p in self.predictions
        ]
        columns += [drawn(name, 1 / np.arange(1, count + 1)) for name, count in self.levels]
        if self.sites:
            columns.append(drawn("site", np.ones(self.sites)))
        if self.score:
            columns.append(pl.Series("score", 1 / (1 + np.exp(2 - random.normal(1.2 * y, 1.2)))))
        return pl.DataFrame(columns)
