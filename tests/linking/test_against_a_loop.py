"""Every way of linking, on random logs with ties and times on a window's edge."""

from collections import Counter
from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.linking import loop

UNITS = [(site, stay) for site in "xz" for stay in (1, 2, 3)]
RISKS = [-0.5, 0.0, 0.2, 0.9, None]
# New York's clocks go forward five hours after this.
START = datetime(2025, 3, 9, 2, tzinfo=UTC)
CLOCKS = {
    "plain": (START.replace(tzinfo=None), timedelta(hours=1), pl.Datetime("ms"), pl.Datetime("ns")),
    "zones": (
        START,
        timedelta(hours=1),
        *(pl.Datetime("us", z) for z in ("America/New_York", "UTC")),
    ),
    "dates": (date(2025, 2, 25), timedelta(days=1), pl.Date, pl.Date),
}


@st.composite
def logs(draw):
    random = draw(st.randoms(use_true_random=True))
    scores = [
        (random.choice(UNITS[:5]), random.randrange(4, 14), random.choice(RISKS))
        for _ in range(random.randrange(1, 25))
    ]
    events = [(random.choice(UNITS), random.randrange(18)) for _ in range(random.randrange(8))]
    events.append((scores[0][0], random.randrange(18)))
    window = random.randrange(1, 5)
    rules = {"window": window, "lead": random.choice([0, random.randrange(window)])}
    return scores, events, rules | {"until": random.choice([random.randrange(8, 20), 99])}


def call(method, scores, events, rules, clock, **options):
    start, step, *dtypes = CLOCKS[clock]
    log, table = (
        pl.DataFrame(
            [(*unit, start + k * step, *rest) for unit, k, *rest in rows],
            schema=["site", "stay", "at", "risk"][: len(rows[0]) + 1],
            orient="row",
        ).cast({"at": dtype})
        for rows, dtype in zip((scores, events), dtypes, strict=True)
    )
    return getattr(log.fair, method)(
        table.cast({"stay": pl.String}),
        on=["site", "stay"],
        score_time="at",
        event_time="at",
        y_score="risk",
        **{name: rules[name] * step for name in ("window", "lead")},
        observed_until=start + rules["until"] * step,
        **options,
    )


@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize("keep", ["all", "first", "last", "max"])
@settings(max_examples=2 * settings().max_examples)
@given(log=logs(), clock=st.sampled_from([*CLOCKS]))
def test_the_rows_are_those_of_a_loop_and_the_flow_adds_up(keep, recurrent, log, clock):
    scores, events, rules = log
    start, step, *_ = CLOCKS[clock]
    rows = call("link_outcomes", *log, clock, keep=keep, recurrent=recurrent)
    found = [
        ((site, stay), (at - start) // step, *rest)
        for site, stay, at, *rest in rows.drop("time_to_event").rows()
    ]
    # With dates, a window holds its last day, which `observed_until` is only the start of.
    seen = rules | {"until": rules["until"] - (clock == "dates")}
    assert Counter(found) == Counter(
        loop.linked(scores, events, **seen, keep=keep, recurrent=recurrent)
    )

    flow = call("link_flow", *log, clock, keep=keep, recurrent=recurrent)
    units = {unit for unit, *_ in scores + events}
    assert flow.select("scores", "units", "events").sum().row(0) == (
        len(scores),
        len(units),
        len({*events}),
    )
    fates = flow.rows_by_key("fate", named=True, unique=True)
    kept = Counter("unscored" if r[4] else "positive" if r[3] else "negative" for r in found)
    for fate, column in (("positive", "scores"), ("negative", "scores"), ("unscored", "events")):
        assert fates.get(fate, {column: 0})[column] == kept[fate]
    assert sum(fates[fate]["units"] for fate in kept.keys() & fates) == len({r[0] for r in found})
