"""Error rates and power when patients come back, clinics are shared, or a few rows are heavy."""

from dataclasses import replace

from bench.harness import Bench, progress, table, times
from bench.simulations import returning
from bench.simulations.returning import Episodes, Visits, Weights

PATIENTS = {
    "30 and 30 patients, 9 visits each": Visits((30, 30), 9),
    "70 and 700 patients, 5 visits": Visits((70, 700), 5),
    "600 and 600 patients, 3 visits": Visits((600, 600), 3, alike=0.85),
    "150 and 150, 5 visits, weights 1 to 8": Visits((150, 150), 5, weighted=True),
}
CLINICS = {
    f"{count} clinics that hold both groups": Visits((count, count), rows, 0.08, clinics=True)
    for count, rows in ((8, 240), (20, 120), (60, 40))
}
WEIGHTS = {
    "400 and 400; 1 in 70 weighs 60": Weights((400, 400), share=1 / 70, heavy=60),
    "300 and 3,000; 1 in 400 weighs 250": Weights((300, 3_000), share=1 / 400, heavy=250),
    "300 and 3,000; 1 in 100 weighs 40, and is mostly missed": Weights(
        (300, 3_000), "rare", 0.01, 40, 0.5
    ),
    "4,000 and 4,000; 1 in 70 weighs 60": Weights((4_000, 4_000), share=1 / 70, heavy=60),
    "5,000 and 5,000; Pareto, shape 1.3": Weights((5_000, 5_000), "pareto"),
    "500 and 500; Pareto, shape 1.3": Weights((500, 500), "pareto"),
    "60 and 600; 1 to 8": Weights((60, 600), "even"),
    "600 and 600; 1 to 8": Weights((600, 600), "even"),
}
EPISODES = {
    "120 a month, for 2 to 4 months": Episodes(120, (2, 4)),
    "300 a month, for 3 to 6 months": Episodes(300, (3, 6)),
    "120 a month, for 6 months": Episodes(120, (6, 6)),
    "120 a month, for 8 to 16 months": Episodes(120, (8, 16)),
    "120 a month, none returns": Episodes(120, (1, 1)),
    "60 a month, none returns; 240 months": Episodes(60, (1, 1), 240),
    "60 a month, for 2 to 4 months; 240 months": Episodes(60, (2, 4), 240),
}
_GAP = 0.15


def run(bench: Bench) -> str:
    runs = 10 if bench.quick else 1_000
    return "\n\n".join(part(runs, bench.quick) for part in (rates, scores, weights, trend))


def _each(designs: dict, quick: bool):
    for name, design in [*designs.items()][: 1 if quick else None]:
        progress(f"  {name}")
        yield name, design


def _percents(*shares: float) -> list[str]:
    return [f"{share:.1%}" for share in shares]


def rates(runs: int, quick: bool) -> str:
    rows = []
    for name, design in _each(PATIENTS | CLINICS, quick):
        none, real = returning.pooled(design, runs), returning.pooled(design, runs // 2, _GAP)
        mixed = returning.pooled(design, runs // 2, standardize="month")
        change = returning.models(design, runs, _GAP)
        shares = (none["found"], real["found"], none["covered"], mixed["found"], change["covered"])
        widths = (
            none["width"] / other for other in (none["ideal"], returning.exact_width(design, runs))
        )
        rows.append([name, *_percents(*shares), *map(times, widths)])
    header = ["Ten months, pooled", "No gap: p < 0.05", "15 points: p < 0.05", "Coverage"]
    header += ["Standardized, no gap: p < 0.05", "Coverage of `change`"]
    return table([*header, "Width over the ideal", "Over exact clustering"], rows)


def scores(runs: int, quick: bool) -> str:
    rows = []
    for name, design in _each(PATIENTS, quick):
        none, real = returning.areas(design, runs // 2), returning.areas(design, runs // 5, 0.1)
        level, off = (
            returning.calibration(design, runs // 2),
            returning.calibration(design, runs // 5, 0.1),
        )
        shares = (none["table"], none["rows"], none["found"], real["found"])
        rows.append([name, *_percents(*shares, level["covered"], level["found"], off["found"])])
    header = ["Scores", "AUROC's coverage: table", "Rows", "No gap: p < 0.05", "0.1: p < 0.05"]
    return table([*header, "Calibration: coverage", "No gap: p < 0.05", "0.1: p < 0.05"], rows)


def weights(runs: int, quick: bool) -> str:
    rows = []
    for name, design in _each(WEIGHTS, quick):
        none, real = (
            returning.weighted(design, runs),
            returning.weighted(design, runs // 2, 2 * _GAP),
        )
        shares = (none["rate"], none["difference"], none["found"], real["found"])
        rows.append([name, *_percents(*shares), times(none["widened"])])
    header = ["Weights", "Coverage of a rate", "Of a difference", "No gap: p < 0.05"]
    return table([*header, "30 points: p < 0.05", "Width over that without `w_max`"], rows)


def trend(runs: int, quick: bool) -> str:
    rows = []
    for name, design in _each(EPISODES, quick):
        changed = replace(design, step=_GAP, months=22)
        shares = (
            returning.alarms(each, count, ids=ids)
            for ids in (True, False)
            for each, count in ((design, runs * 2 // 5), (changed, runs // 5))
        )
        rows.append([name, *_percents(*shares)])
    header = ["`trend`, two groups", "With `cluster`: any false alarm", "15 points found in a year"]
    return table([*header, "Without: any false alarm", "15 points found in a year"], rows)
