"""False findings and power of the report, and its cost beside a plain audit."""

import tempfile

from bench.encounters import ATTRIBUTES, encounters
from bench.harness import Bench, Entry, table, times
from bench.simulations.reports import OTHERS, findings

_DESIGNS = {
    "Every pair": {},
    '`versus="largest"`': {"versus": "largest"},
    "`intersect=2`": {"intersect": 2},
    "Every pair of five attributes, in ten times the patients": {
        "scale": 10,
        "sensitive": ["race", *OTHERS],
    },
}


def run(bench: Bench) -> str:
    runs, rows = 1 if bench.quick else 200, []
    for name, options in _DESIGNS.items():
        null, real = findings(0, runs, **options), findings(0.25, runs // 2 or 1, **options)
        rows.append([name, *(f"{own:.1%}" for own in (null["any"], real["any"], real["first"]))])
    header = ["Pairs", "No gap: any finding, of 200 reports", "25 points more missed: any, of 100"]
    given = {"files": encounters(bench.rows(20_000_000)), "sensitive": ATTRIBUTES}
    with tempfile.TemporaryDirectory() as folder:
        written = given | {"path": f"{folder}/report.html"}
        audit, report, flags = bench.race(
            Entry("audit", "ours:report", given | {"path": None}),
            Entry("report", "ours:report", written),
            Entry("report on flags", "ours:report", written | {"scored": False}),
            rounds=5,
            agree=False,
        )
    return (
        f"{table([*header, 'It is the first finding'], rows)}\n\nA report on the scores of 20M "
        f"visits by six attributes took {report.time} and {report.memory}, which is "
        f"{times(report.seconds / audit.seconds)} their plain audit. On predictions alone, with "
        f"no AUROC or calibration, it took {flags.time}, which is "
        f"{times(flags.seconds / audit.seconds)}."
    )
