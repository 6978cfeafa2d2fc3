"""The audit as plain Python loops. It shares no code with the package."""

import math
import re
from collections import defaultdict
from itertools import combinations

import pytest

CELLS = {(1, 1): "tp", (0, 1): "fp", (1, 0): "fn", (0, 0): "tn"}
METRICS = ("independence", "equalized_odds", "overall_accuracy_equality", "sufficiency")


def label(value):
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def group_of(row, attribute, missing=()):
    parts = [label(row[name]) for name in attribute]
    if any(part is None or part in missing for part in parts):
        return None
    return " & ".join(parts)


def counts(rows, attributes, *, models=("p",), by=(), missing=(), times=None):
    """{(*strata, model, attribute, group): cells}. `times` names what each row counts for."""
    table = defaultdict(lambda: dict.fromkeys(("tp", "fp", "fn", "tn", "excluded"), 0))
    for row in rows:
        complete = all(row[name] is not None for name in ("y", *models))
        for model in models:
            for attribute in attributes:
                group = group_of(row, attribute, missing)
                key = (*(row[name] for name in by), model, " & ".join(attribute), group)
                cell = CELLS[row["y"], row[model]] if complete else "excluded"
                table[key][cell] += row[times] if times else 1
    return dict(table)


def as_counts(frame, by=(), prefix=""):
    """A counts table in the shape that `counts` gives."""
    table = {}
    for row in frame.iter_rows(named=True):
        key = (*(row[name] for name in by), row.get("model", "p"), row["attribute"], row["group"])
        assert key not in table
        assert row["n"] == sum(row[cell] for cell in CELLS.values())
        table[key] = {cell: row[prefix + cell] for cell in CELLS.values()}
        table[key]["excluded"] = row["excluded"]
    return table


def share(part, rest):
    return part / (part + rest) if part + rest else None


def rates(cells):
    tp, fp, fn, tn = (cells[name] for name in CELLS.values())
    return {
        "independence": [share(tp + fp, fn + tn)],
        "equalized_odds": [share(tp, fn), share(fp, tn)],
        "overall_accuracy_equality": [share(tp + tn, fp + fn)],
        "sufficiency": [share(tp, fp), share(fn, tn)],
    }


def metrics(first, second):
    values = {}
    for name in METRICS:
        parts = list(zip(rates(first)[name], rates(second)[name], strict=True))
        defined = all(a is not None and b is not None for a, b in parts)
        values[name] = sum(abs(a - b) for a, b in parts) if defined else None
    return values


def size(cells):
    return sum(cells[name] for name in CELLS.values())


def pooled(tables):
    return {name: sum(cells[name] for cells in tables) for name in (*CELLS.values(), "excluded")}


def partners(groups, versus, reference):
    """Each (group, its partner's label, its partner's cells). Labels must sort as plain text."""
    labels = sorted(groups, key=lambda group: (group is None, group))
    nobody = (None, pooled([]))
    if versus == "pairs":
        found = [(a, b, groups[b]) for a, b in combinations(labels, 2)]
    elif versus == "rest":
        found = []
        for group in labels:
            rest = [groups[other] for other in labels if other not in (group, None)]
            name = "all known" if group is None else f"non-{group}"
            found.append((group, name, pooled(rest)) if rest else (group, *nobody))
    elif reference is not None and reference in groups:
        found = [(group, reference, groups[reference]) for group in labels if group != reference]
    else:
        found = [(group, *nobody) for group in labels]
    return found or [(labels[0], *nobody)]


def compare(table, versus="pairs"):
    """{(*strata, model, attribute, group_1, group_2): columns}."""
    sets, sizes = defaultdict(dict), defaultdict(lambda: defaultdict(int))
    for (*keys, group), cells in table.items():
        sets[tuple(keys)][group] = cells
        if group is not None:
            sizes[keys[-1]][group] += size(cells)
    result = {}
    for keys, groups in sets.items():
        known = sizes[keys[-1]]
        reference = min(known, key=lambda group: (-known[group], group), default=None)
        for group, name, other in partners(groups, versus, reference):
            own = groups[group]
            result[(*keys, group, name)] = {
                "n_1": size(own),
                "n_2": size(other),
                "excluded_1": own["excluded"],
                "excluded_2": other["excluded"],
                **metrics(own, other),
            }
    return result


def assert_comparison(frame, expected, by=()):
    rows = {
        (
            *(r[name] for name in by),
            r.get("model", "p"),
            r["attribute"],
            r["group_1"],
            r["group_2"],
        ): r
        for r in frame.iter_rows(named=True)
    }
    assert len(rows) == frame.height
    assert rows.keys() == expected.keys()
    for key, columns in expected.items():
        assert {name: rows[key][name] for name in columns} == pytest.approx(columns, abs=1e-12)
        assert (rows[key]["note"] is not None) == any(columns[name] is None for name in METRICS)


def bucket(patient):
    """The bucket of a whole number or a text, as `request/patient_ids.py` describes it."""
    prime = 2**31 - 1

    def scrambled(number):
        return (number * 1_583_458_089 + 784_588_716) ** 2 % prime

    text = str(patient).strip(" ")
    if whole := re.fullmatch(r"([+-]?[0-9]{1,38})(\.0*)?", text):
        return scrambled(int(whole[1])) % 256
    data = text.encode()
    pieces = [int.from_bytes(data[start : start + 7], "big") for start in range(0, len(data), 7)]
    total = sum(scrambled(piece + j * 1_000_000_007) for j, piece in enumerate(pieces))
    return scrambled(total) % 256
