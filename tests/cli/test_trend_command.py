"""The exit codes of `trend`, and its plot."""

import polars as pl
import pytest

from tests.plots.test_plots import drawn, texts
from tests.trends.test_trend import ONE, stepped, table

STEADY = [(20, 100)] * 8


@pytest.mark.parametrize(
    ("counts", "code", "said"),
    [
        (stepped(range(4), 2), 0, "month 3 is in the baseline"),
        (stepped(range(9), 9), 0, "No alarm in month 8"),
        (stepped(range(9), 7), 1, "a vs b: the difference in selection rate"),
        (table(range(9), a=[*STEADY, (0, 100)], b=[*STEADY, (0, 100)]), 1, "flags nobody"),
        (
            table(range(9), a=[*STEADY, None], b=[*STEADY, (20, 100)]),
            3,
            "NOT DECIDED in month 8",
        ),
        (
            table(range(9), a=[*[(2, 10)] * 8, None], b=[*STEADY, (20, 100)]),
            3,
            "no difference could be judged",
        ),
    ],
)
def test_the_latest_period_decides(call, counts, code, said):
    counts.write_parquet("counts.parquet")
    words = ("trend", "--counts", "counts.parquet", "--over", "month", "--metrics", "independence")
    found, out, _ = call(*words)
    assert (found, said in out) == (code, True)
    assert call(*words, "-o", "out.parquet")[0] == code
    assert pl.read_parquet("out.parquet").equals(counts.fair.trend(**ONE))


def test_the_plot_names_the_periods_and_rings_the_alarms():
    months = [f"2024-{month:02}" for month in range(1, 10)]
    scene = drawn(
        stepped(months, 7).with_columns(site=pl.lit("A")).fair.trend(**ONE).fair.plot.trend()
    )
    rings = [item for item in scene["symbol"] if item["size"] > 100]
    assert [ring["x"] for ring in rings] == pytest.approx([280 * 7 / 8, 280])
    assert "2024-04" in texts(scene["axis-label"])
