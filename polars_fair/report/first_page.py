"""Choose what fits on the first page, which must print as one. The rest follows in the evidence."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil

from polars_fair.report.findings import Finding

# In print, a line holds about this many characters. This many lines are left for text on a sheet
# of Letter, which is shorter than A4.
_LINE, _LINES = 112, 38
_MOST_FINDINGS = 5


@dataclass(frozen=True)
class Room:
    """How many of the findings, and of the things that cannot be told, are on the first page."""

    findings: int
    doubts: int


def room_for(
    facts: Mapping[str, str],
    table_rows: int,
    paragraphs: Iterable[str],
    findings: Sequence[Finding],
    doubts: Sequence[str],
) -> Room:
    """Share out the lines that the other parts leave.

    Args:
        facts: The list of what was audited.
        table_rows: The rows of the table of overall results.
        paragraphs: The other text, which is always on the page.
        findings: In order. The first is always on the page.
        doubts: Likewise.
    """
    left = _LINES - 2.0 * table_rows - sum(map(_lines, paragraphs))
    left -= sum(ceil(len(text) / (0.8 * _LINE)) for text in facts.values())
    needs = {
        "findings": [_lines(f.said) + _lines(f.where + f.key + f.gap + f.status) for f in findings],
        "doubts": [*map(_lines, doubts)],
    }
    models = len({finding.series for finding in findings})
    # Each model's worst finding comes first, and then the two kinds take turns.
    turns = ["findings", "doubts", *["findings"] * (models - 1), "doubts", "findings"]
    turns += ["findings", "doubts"] * max(len(findings), len(doubts))
    taken, limits = dict.fromkeys(needs, 0), {"findings": _MOST_FINDINGS, "doubts": len(doubts)}
    for kind in turns:
        if taken[kind] < min(len(needs[kind]), limits[kind]):
            if taken[kind] and needs[kind][taken[kind]] > left:
                limits[kind] = taken[kind]
            else:
                left -= needs[kind][taken[kind]]
                taken[kind] += 1
    return Room(**taken)


def _lines(text: str) -> float:
    """The lines of a paragraph, with the space after it."""
    return ceil(len(text) / _LINE) + 0.2
