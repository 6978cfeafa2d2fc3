"""What a score table loses against the rows, and whether its gap keeps its word."""

from itertools import product

import polars as pl

from bench.harness import Bench, progress, table
from bench.simulations.areas import Group, bounds, gap, gate

_SIZES = (
    ((10, 90), (10, 90)),
    ((10, 390), (10, 390)),
    ((10, 140), (200, 600)),
    ((30, 270), (30, 270)),
    ((200, 400), (200, 400)),
)


def run(bench: Bench) -> str:
    return "\n\n".join(part(bench) for part in (_bounds, _gaps, _gates))


def _bounds(bench: Bench) -> str:
    rows = []
    for prevalence in (0.001, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5)[: 1 if bench.quick else None]:
        found = [bounds(prevalence, spread, bench.rows(1_000_000)) for spread in (0.5, 1, 2.5)]
        widths = (f"{own['width']:.4f}" for own in found)
        rows.append([f"{prevalence:.1%}", *widths, f"{max(own['distance'] for own in found):.6f}"])
    header = ["Prevalence", "Width of the bounds: weak model", "Typical", "Strong"]
    return table([*header, "Largest distance from exact"], rows)


def _gaps(bench: Bench) -> str:
    runs, rows = 20 if bench.quick else 2_000, []
    designs = [*product(_SIZES, [False]), (_SIZES[0], True), (_SIZES[2], True)]
    for (one, two), weighted in designs[: 1 if bench.quick else None]:
        progress(f"  {one} against {two}")
        found = pl.DataFrame(
            gap(Group(*one, area - less, spread), Group(*two, area), runs, weighted=weighted)
            | {"area": area, "less": less, "spread": spread}
            for area, spread in ((0.68, 0.5), (0.8, 1.0), (0.75, 1.8), (0.92, 1.4))
            for less in (0.0, 0.1)
        )
        null, typical = found.filter(less=0), found.filter(area=0.8, less=0.1, spread=1)
        shares = (null["found"].max(), null["found_far"].max(), typical["found"].item())
        sizes = " and ".join(f"{events} of {events + others:,}" for events, others in (one, two))
        label = sizes + ", weighted" * weighted
        rows.append([label, *(f"{own:.1%}" for own in (found["covered"].min(), *shares))])
    return table(
        ["Events", "Lowest coverage", "No gap: p < 0.05", "p < 0.001", "Power at 0.1"], rows
    )


def _gates(bench: Bench) -> str:
    runs, others = 2 if bench.quick else 300, [Group(10, 190, 0.85)] * 7 + [Group(300, 1_200, 0.85)]
    null, power = (gate([Group(100, 400, area), *others], runs) for area in (0.85, 0.7))
    return (
        f"With `simultaneous=True` on nine groups, seven of them with 10 events, {null:.1%} of "
        f"audits had a lower limit above 0 with no gap, and {power:.0%} with a gap of 0.15 in a "
        "group of 100 events."
    )
