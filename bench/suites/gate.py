"""False fails, false passes and power of the default gate, and of its rule on useless models."""

from dataclasses import replace
from itertools import product

from bench.harness import Bench, progress, table
from bench.simulations.gates import Cohort, gate, stopped, weak_site

_FIVE = Cohort((150, 300, 600, 2_000, 5_000))
_TWELVE = Cohort((200,) * 12)
_RARE = Cohort((10, 15, 25, 40, 70, 120, 200, 400, 800, 2_000, 5_000, 20_000), 0.03, worse=9)
_LARGE = Cohort((30_000,) * 5)
_COHORTS = {
    "5 of 150 to 5,000": _FIVE,
    "12 of 200": _TWELVE,
    "12 of 10 to 20,000; outcome 3%": _RARE,
    "2 of 1,500": Cohort((1_500, 1_500), worse=1),
    "5 of 30,000": _LARGE,
}
_OTHER_ROUTES = ("a comparison", "the command", "the report", "values")
# Recall alone differs, so this gap is exactly the planted one.
_RECALL = ["equal_opportunity"]


def run(bench: Bench) -> str:
    return "\n\n".join(part(bench) for part in (_errors, _routes, _power, _useless, _sites))


def _errors(bench: Bench) -> str:
    runs, rows = 2 if bench.quick else 400, []
    for name, cohort in [*_COHORTS.items()][: 1 if bench.quick else None]:
        progress(f"  {name}")
        half = len(cohort.sizes) // 2
        edge = replace(cohort, missed=0.1, worse=half, others=half)
        same, over = gate(cohort, runs), gate(replace(cohort, missed=0.15), runs, metrics=_RECALL)
        at_edge = gate(edge, runs, metrics=_RECALL)["failed"]
        shares = (same["failed"], same["passed"], at_edge, over["passed"], over["failed"])
        rows.append([name, *(f"{share:.1%}" for share in shares)])
    header = ["Groups", "No gap: fails", "Passes", "Half the groups at the tolerance: fails"]
    return table([*header, "A gap of 0.15: passes", "Fails"], rows)


def _routes(bench: Bench) -> str:
    runs, rows = 1 if bench.quick else 100, []
    for route in _OTHER_ROUTES:
        progress(f"  {route}")
        fails = [gate(cohort, runs, route)["failed"] for cohort in (_FIVE, _TWELVE)]
        over = replace(_COHORTS["2 of 1,500"], missed=0.15)
        shares = (*fails, gate(over, runs, route, _RECALL)["passed"])
        name = "`confidence=None`" if route == "values" else route.capitalize()
        rows.append([name, *(f"{share:.0%}" for share in shares)])
    header = ["Route", "No gap, fails: 5 of 150 to 5,000", "12 of 200"]
    return table([*header, "A gap of 0.15 in 2 of 1,500: passes"], rows)


def _power(bench: Bench) -> str:
    runs, rows = 1 if bench.quick else 200, []
    names = {"counts": "The gate", "simultaneous limits": "Any simultaneous `_low`"}
    for route, name in (names | {"plain limits": "Any plain `_low`"}).items():
        progress(f"  {name}")
        planted = (_TWELVE, replace(_FIVE, missed=0.2), replace(_FIVE, missed=0.3))
        rows.append([name, *(f"{gate(own, runs, route)['failed']:.1%}" for own in planted)])
    header = ["Beyond the tolerance", "No gap, 12 of 200", "0.2 in the 600 of 150 to 5,000", "0.3"]
    return table(header, rows)


def _useless(bench: Bench) -> str:
    runs, rows = 20 if bench.quick else 20_000, []
    for (auroc, events), flagged in product(
        ((0.65, 200), (0.5, 200), (0.5, 5_000)), (0.1, 0.3, 0.5)
    ):
        found = [stopped(auroc, events, share, flagged, runs) for share in (0.03, 0.1, 0.3)]
        undefined, passed = ([own[name] for own in found] for name in ("undefined", "pass"))
        ranges = (f"{min(own):.2%} to {max(own):.2%}" for own in (undefined, passed))
        rows.append([auroc, f"{events:,}", f"{flagged:.0%}", *ranges])
    return table(["AUROC", "Events", "Flagged", "`undefined`", "`pass`"], rows)


def _sites(bench: Bench) -> str:
    runs = 1 if bench.quick else 200
    sound = max(weak_site(sites, events, 0, runs) for sites, events in ((5, 200), (40, 20)))
    return (
        f"Among 5 sound sites with 200 events each, or 40 with 20, any was stopped in at most "
        f"{sound:.1%} of runs. One of the 5 with shuffled scores was stopped in "
        f"{weak_site(5, 200, 1, runs):.1%}."
    )
