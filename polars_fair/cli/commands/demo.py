"""`polars-fair demo`: audit the synthetic glaucoma cohort, with a word on reading the result."""

from typing import Any

from polars_fair.api.counts import counts
from polars_fair.api.tables import compare
from polars_fair.cli.command import SUCCESS, Arguments, Command
from polars_fair.cli.delivery import save_report
from polars_fair.cli.process import show, width
from polars_fair.cli.views.audit import pairs_view
from polars_fair.cli.views.terminal import wrapped
from polars_fair.datasets import glaucoma
from polars_fair.metrics import METRICS
from polars_fair.options.command_line import one
from polars_fair.options.declaring import Option
from polars_fair.report.inputs import from_rows, resolve_rows
from polars_fair.report.options import resolve_report_options
from polars_fair.report.write import check_report_path

_THRESHOLD = 0.2
_COUNTING: dict[str, Any] = {
    "y_true": "surgery",
    "y_score": {"A": "risk_a", "B": "risk_b"},
    "threshold": _THRESHOLD,
    "sensitive": ["race", "sex"],
}
_REPORTING: dict[str, Any] = {
    "y_score": ["risk_b", "risk_a"],
    "baseline": "risk_b",
    "versus": {"race": "White"},
    "tolerance": 0.1,
    "title": "Two models of glaucoma surgery (synthetic data)",
    "outcome": "went on to surgery",
    "about": {
        "Model": "risk_b, which has a planted fault, and risk_a, which is to replace it",
        "Period": "None: the patients are synthetic",
        "Intended use": "To refer patients who are likely to need surgery for an earlier review",
    },
}


def _run(arguments: Arguments) -> int:
    report = arguments.get("report")
    if report is not None:
        check_report_path(report)
    cohort, columns = glaucoma(), width()
    table = counts(cohort, **_COUNTING).drop("threshold")
    race = table.filter(attribute="race")
    sections = {
        "White against non-White patients": compare(race, versus="rest", groups={"race": "White"}),
        "Each race against White patients": compare(race, versus={"race": "White"}),
        "Women against men": compare(table.filter(attribute="sex")),
    }
    lines = wrapped(
        f"A synthetic cohort of {cohort.height:,} glaucoma patients. Two models flag those whose "
        f"risk of surgery is {_THRESHOLD:.0%} or more. Model A treats races alike. Model B has a "
        "planted fault: it scores Black patients too low.",
        columns,
    )
    for title, comparison in sections.items():
        lines += ["", "", *wrapped(title.upper(), columns), *pairs_view(comparison, columns)]
    lines += ["", "", *wrapped("Each number is a gap between two groups, and 0 is none.", columns)]
    for metric in (metric for metric in METRICS if metric.default):
        parts = " plus ".join(f"the gap in {rate.title.lower()}" for rate in metric.parts)
        lines += wrapped(f"- {metric.title}: {parts}.", columns, 2)
    lines += ["", *wrapped("To audit your own extract: polars-fair audit --help", columns)]
    show("\n".join(lines) + "\n")
    if report is not None:
        options = resolve_report_options(_COUNTING | _REPORTING)
        request = resolve_rows(cohort, options.counting, options)
        save_report(from_rows(request, options), options, report)
    return SUCCESS


COMMAND = Command(
    name="demo",
    summary="audit a synthetic glaucoma cohort",
    examples=["--report demo.html"],
    options=[Option("Also write the HTML report.", one("PATH"), name="report")],
    run=_run,
)
