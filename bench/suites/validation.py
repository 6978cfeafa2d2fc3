"""Error rates and power of the validation table, floors, subgroups, sites and levels."""

from dataclasses import replace

from bench.harness import Bench, progress, table
from bench.simulations import trends
from bench.simulations.returning import Visits
from bench.simulations.trends import Months
from bench.simulations.validation import floors, measures, sites, subgroups
from bench.simulations.validation.floors import Study
from bench.simulations.validation.measures import Model
from bench.simulations.validation.sites import Network
from bench.simulations.validation.subgroups import Patients

_RARE, _USUAL, _COMMON = Model(30, -4.1, 0.04), Model(30, -2.0, 0.2), Model(30, -0.4, 0.4)
MODELS = {
    "30 events, 3% of rows": _RARE,
    "30 events, 42% of rows": _COMMON,
    "30 events, 17%; slope 0.6": replace(_USUAL, slope=0.6),
    "30 events, 17%; slope 1.6, scores too high": replace(_USUAL, slope=1.6, shift=0.7),
    "150 events, 42%; slope 0.6, scores too low": replace(
        _COMMON, events=150, slope=0.6, shift=-0.5
    ),
    "30 events, 17%; weights 1 to 8": replace(_USUAL, weights="even"),
    "30 events, 3%; 1 in 5 others sampled": replace(_RARE, weights="sampled"),
    "30 events, 17%; 3 visits each": replace(_USUAL, visits=3),
    "100 events, 42%; 4 visits, weights, slope 0.6": replace(
        _COMMON, events=100, visits=4, weights="even", slope=0.6
    ),
}
GATES = {
    "2 groups of 2,000; tolerance 0": ((2_000, 2_000), 0.0),
    "5 groups of 60 to 5,000; tolerance 0": ((60, 200, 600, 1_500, 5_000), 0.0),
    "4 groups of 800; tolerance 0.1": ((800,) * 4, 0.1),
}
STUDIES = {
    "Recall's gap of 0 to 0.3; 500 and 1,500": Study((500, 1_500), (0, 0.3), "equal_opportunity"),
    "Recall's gap of 0 to 0.2; 3,000 each": Study((3_000, 3_000), (0, 0.2), "equal_opportunity"),
    "Equalized odds, 0 to 0.3; 1,500 and 800": Study((1_500, 800), (0, 0.3), "equalized_odds"),
    "Within 0.2 of a floor; 400": Study((400, 900), (-0.1, 0.3)),
    "Recall, no gap; 500 and 1,500": Study((500, 1_500), (0, 0), "equal_opportunity"),
    "0.1 above a floor; 400": Study((400, 900), (0, 0)),
    "Recall's gap of 0.12; 500 and 1,500": Study((500, 1_500), (0.12, 0.12), "equal_opportunity"),
}
_WEIGHTS = ((1, 0.8), (6, 0.2))
SEARCHES = {
    "No harm; 6,000 cases": Patients(6_000),
    "No harm; 2,000 cases, 1 in 5 weighs 6": Patients(2_000, weights=_WEIGHTS),
    "No harm; 1,200 patients, 4 visits each": Visits((600, 600), 4),
    **{f"25 points in 500 cases, depth {depth}": Patients(6_000, depth) for depth in (1, 2, 3)},
}
NETWORKS = {
    "3 sites, 100 to 400 cases": Network(3, (100, 400)),
    "3 sites, 4 to 400 cases": Network(3, (4, 400)),
    "5 sites, 3 to 10 cases": Network(5, (3, 10)),
    "10 sites, 3 to 500 cases": Network(10, (3, 500)),
    "10 sites, 10 to 60 cases; recall near 90%": Network(10, (10, 60), 1, (0.86, 0.94)),
    "20 sites, 20 to 200 cases": Network(20, (20, 200)),
    "50 sites, 2 to 8 cases": Network(50, (2, 8)),
    "50 sites, 2 to 300 cases": Network(50, (2, 300)),
}
VISITS = {
    "6 sites, 12 patients a group; visits all agree": (6, 12, 1.0),
    "15 sites, 30 patients; visits all agree": (15, 30, 1.0),
    "30 sites, 15 patients; visits mostly agree": (30, 15, 0.8),
    "8 sites, 80 patients; visits agree a little": (8, 80, 0.4),
}
MONTHS = {
    "400 and 1,200 a month": Months((400, 1_200)),
    "60, 200 and 800 a month": Months((60, 200, 800)),
    "400 and 1,200 a month, with weights": Months((400, 1_200), design="weights"),
    "The same 100 and 100 patients, twice a month": Months((200, 200), design="panel"),
}


def run(bench: Bench) -> str:
    parts = (performance, gate, multiples, search, heterogeneity, clustered_sites, levels)
    return "\n\n".join(part(bench.quick) for part in parts)


def _each(designs: dict, quick: bool):
    for name, design in [*designs.items()][: 1 if quick else None]:
        progress(f"  {name}")
        yield name, design


def _percents(*shares: float) -> list[str]:
    return [f"{share:.1%}" for share in shares]


def performance(quick: bool) -> str:
    rows, runs = [], 20 if quick else 1_000
    for name, model in _each(MODELS, quick):
        covered, found = measures.coverage(model, runs)
        lowest = sorted(covered, key=covered.get)[:2]
        distance = measures.distance_from_statsmodels(model, 2 if quick else 20)
        worst = (f"{covered[measure]:.1%} `{measure}`" for measure in lowest)
        rows.append([name, *worst, *_percents(found), f"{distance:.4f}"])
    header = [f"`performance`, {runs:,} runs", "Lowest coverage of 14 measures", "Next lowest"]
    return table([*header, "Slope is not 1", "Furthest from statsmodels, 20 runs"], rows)


def gate(quick: bool) -> str:
    rows, runs = [], 19 if quick else 285
    for name, (sizes, tolerance) in _each(GATES, quick):
        shares = (
            floors.fails(sizes, runs, tolerance, together=19),
            floors.fails(sizes, 38, tolerance, missed=0.1, together=19),
        )
        rows.append([name, *_percents(*shares)])
    header = ["`check`, every group at two floors", f"False fails, {runs} runs, 19 to a call"]
    return table([*header, "All 10 points below: fails, 38 runs"], rows)


def multiples(quick: bool) -> str:
    rows, runs = [], 50 if quick else 2_000
    for name, study in _each(STUDIES, quick):
        full, half = (floors.settled(study, runs, runs, effort) for effort in (1, 0.5))
        shares = _percents(full["given"], full["settled"], half["settled"])
        rows.append([name, f"{full['cases']:,}", f"{full['multiple']:.0f}", *shares])
    header = [f"`sample_multiple`, {runs:,} strata", "Cases", "Median multiple"]
    return table(
        [*header, "Inconclusive rows given one", "Settled", "With half as many more"], rows
    )


def search(quick: bool) -> str:
    rows = []
    for name, design in _each(SEARCHES, quick):
        is_harmed = isinstance(design, Patients) and design.depth > 0
        calls = 1 if quick else 4 if is_harmed else 26
        found = subgroups.listed(design, calls)
        first = f"{found['first']:.1%}" if is_harmed else ""
        shares = (*_percents(found["anything"]), first, f"{found['extra']:.2f}")
        rows.append([name, calls * subgroups.TOGETHER, *shares])
    header = ["`find_subgroups`, five attributes", "Runs", "Lists anything", "The harm is first"]
    return table([*header, "Extra rows a run"], rows)


def heterogeneity(quick: bool) -> str:
    rows = []
    for name, network in _each(NETWORKS, quick):
        runs = 20 if quick else min(4_000, 50_000 // network.sites)
        same, varied = (sites.summary(network, runs, tau) for tau in (0, 0.1))
        shares = (same["found"], varied["found"], same["mean"], varied["mean"], varied["new"])
        rows.append([name, f"{runs:,}", *_percents(*shares)])
    header = ["`heterogeneity`", "Runs", "One gap: p < 0.05", "Spread of 0.1: p < 0.05"]
    return table([*header, "Mean's coverage: one gap", "Spread", "A new site's coverage"], rows)


def clustered_sites(quick: bool) -> str:
    rows, runs = [], 20 if quick else 1_000
    for name, design in _each(VISITS, quick):
        shares = (sites.found_with_visits(*design, runs, tau) for tau in (0, 0.15))
        rows.append([name, *_percents(*shares)])
    header = [f"`heterogeneity` with `cluster`, {runs:,} runs", "One gap: p < 0.05"]
    return table([*header, "Spread of 0.15: p < 0.05"], rows)


def levels(quick: bool) -> str:
    rows, runs = [], 19 if quick else 114
    for name, months in _each(MONTHS, quick):
        shares = _percents(trends.alarms(months, runs, levels=True)["found"])
        changes = (replace(months, step=-0.1, start=12), replace(months, skill=0.75, start=12))
        for changed in changes:
            # The generator of returning patients has no changes.
            if months.design == "panel":
                shares.append("")
            else:
                shares += _percents(trends.alarms(changed, 38, 12, levels=True)["found"])
        rows.append([name, *shares])
    header = ["`trend(levels=True)`", f"Any false alarm in two years, {runs} runs"]
    header += ["First group's rates fall 10 points: found in a year, 38 runs"]
    return table([*header, "Everyone's recall falls 12 points"], rows)
