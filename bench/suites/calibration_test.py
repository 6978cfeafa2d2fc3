"""How often the test for equal calibration flags two groups."""

from bench.harness import Bench, progress, table
from bench.simulation import calibration_flags

PAGE = "scores.md"
SIZES = ((30, 30), (100, 100), (40, 3_000), (500, 500), (3_000, 3_000))
SHIFTS = (0, 0.3, 0.6)


def run(bench: Bench) -> str:
    rows = []
    for sizes in SIZES:
        progress(f"  {sizes[0]:,} and {sizes[1]:,} patients")
        shares = (calibration_flags(sizes, shift, 10 if bench.quick else 2_000) for shift in SHIFTS)
        rows.append([f"{sizes[0]:,} and {sizes[1]:,}", *(f"{share:.1%}" for share in shares)])
    planted = (f"Off by {shift} in log-odds" for shift in SHIFTS[1:])
    return table(["Patients", "Both calibrated", *planted], rows)
