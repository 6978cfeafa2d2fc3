"""A synthetic log of hourly scores, and the events of its stays."""

from datetime import datetime

import numpy as np
import polars as pl

from bench.encounters import RACES
from bench.harness import WORK, progress

START, SCORES_EACH = datetime(2024, 1, 1), 20
_HOUR = 3_600_000_000


def stays(rows: int) -> tuple[str, str]:
    """Two Parquet files. The log is in order of time, and one stay in ten has an event."""
    log, table = (WORK / f"stays-{name}-{rows}.parquet" for name in ("scores", "events"))
    if not log.exists():
        progress(f"Generating {rows:,} synthetic scores")
        WORK.mkdir(parents=True, exist_ok=True)
        random, count = np.random.default_rng(0), rows // SCORES_EACH
        admitted = np.datetime64(START, "us") + random.integers(0, 365 * 24 * _HOUR, count)
        ids = 50_000_000 + 3 * random.permutation(count)
        ill = np.flatnonzero(random.random(count) < 0.1)
        onset = admitted[ill] + random.integers(0, 30 * _HOUR, len(ill))
        pl.DataFrame({"stay": ids[ill], "onset": onset}).write_parquet(table)
        race = pl.Series(RACES).gather(random.integers(0, len(RACES), count))
        own, hour = np.divmod(np.arange(count * SCORES_EACH), SCORES_EACH)
        scores = {"stay": ids[own], "scored_at": admitted[own] + hour * _HOUR}
        scores |= {"risk": random.beta(1, 8, len(own)), "race": race.gather(own)}
        pl.DataFrame(scores).sort("scored_at").write_parquet(partial := log.with_suffix(".partial"))
        partial.rename(log)
    return str(log), str(table)
