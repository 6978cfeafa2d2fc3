"""Give each row of inputs a slot, a family and a state, in whichever way the database does fastest.

Every way ends with the step `pf_slots`. Its rows have the strata, the `slot` and its keys, the
`variant`, the `state`, any `bucket`, and the totals, which are still to be added up.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from polars_fair.counting.slots import slots_of
from polars_fair.counting.states import Family, measures_of, state_of
from polars_fair.request.outcomes import UNREADABLE
from polars_fair.request.resolve import Request
from polars_fair.sql.patient_ids import bucket_of_number
from polars_fair.sql.steps import Steps, merged, own
from polars_fair.sql.writing import Sql, as_whole, case, column, is_null, one_if

# With more readings than this, grouping by every attribute at once would hardly shrink the rows.
_FEW_STEPS = 12
# Up to this many states, each can have aggregates of its own.
_FEW_STATES = 8


def has_many_states(request: Request) -> bool:
    """Whether rows are too varied to be grouped before they are repeated for each attribute."""
    return request.sampling.cluster is not None or sum(_highest(request).values()) > _FEW_STEPS


def _highest(request: Request) -> dict[str, int]:
    """The highest value of the outcome's reading, and of each model's."""
    models = {f"m{i}": len(m.thresholds) or UNREADABLE for i, m in enumerate(request.models)}
    return {"y": UNREADABLE, **models}


@dataclass(frozen=True)
class Reduction:
    """The steps from `pf_inputs` to `pf_slots`.

    Attributes:
        steps: The query so far.
        request: What is counted.
        families: Its families of models.
        watched: The inputs that are 1 in some rows, and otherwise 0.
    """

    steps: Steps
    request: Request
    families: Sequence[Family]
    watched: Sequence[str]

    @property
    def counted(self) -> list[str]:
        """The names of the totals that count rows."""
        return [*self._faults(), *self.watched, "rows"]

    @property
    def measures(self) -> list[str]:
        """The names of the other totals."""
        return [*measures_of(self.families[0], self.request, self.steps.writer)]

    def add_steps(self) -> None:
        sets = {frozenset(attribute.parts) for attribute in self.request.grouping.attributes}
        if has_many_states(self.request):
            self._each_row()
        elif (
            self.steps.writer.dialect.fast_grouping_sets
            and sum(family.states for family in self.families) <= _FEW_STATES
            and len(sets) == len(self.request.grouping.attributes)
        ):
            self._in_grouping_sets()
        else:
            self._distinct_rows()

    def _each_row(self) -> None:
        """Repeat the rows themselves."""
        request = self.request
        keys = {name: column(name) for name in (*request.grouping.inputs(), *request.readings())}
        keys |= {"bucket": bucket_of_number(column("patient"))} if request.sampling.cluster else {}
        ones = {name: one_if(rows) for name, (_, rows) in self._faults().items()}
        ones |= {name: column(name) for name in self.watched} | {"rows": 1}
        totals = {name: as_whole(value) for name, value in ones.items()}
        totals |= {name: value for name, (_, value) in self._measures().items()}
        self.steps.add("pf_reduced", keys | totals, fenced=True)
        self._repeat()

    def _distinct_rows(self) -> None:
        """Group by every attribute and reading at once, and repeat the result."""
        steps, highest, labels = self.steps, _highest(self.request), self.request.grouping.inputs()
        readings = {name: column(name) for name in highest}
        keys = [*readings.values()]
        if steps.writer.dialect.needs_boolean_keys:
            reached = {n: [column(n) > k for k in range(top)] for n, top in highest.items()}
            keys = [key for each in reached.values() for key in each]
            readings = {n: sum(exp.cast(key, "int") for key in each) for n, each in reached.items()}
        faults = self._faults()
        totals: dict[str, Sql] = {name: exp.Sum(this=column(name)) for name in self.watched}
        totals |= {
            n: exp.Sum(this=one_if(rows)) for n, (of, rows) in faults.items() if of not in highest
        }
        totals |= {name: merged(*measure) for name, measure in self._measures().items()}
        totals["rows"] = exp.Count(this=exp.Star(), big_int=True)
        query = steps.select({name: column(name) for name in labels} | readings | totals)
        steps.append("pf_distinct", query.group_by(*map(column, labels), *keys))
        # A check on a reading has one answer for all the rows that share it.
        found = {n: one_if(rows) * own("rows") for n, (of, rows) in faults.items() if of in highest}
        steps.add("pf_reduced", {name: own(name) for name in (*labels, *readings, *totals)} | found)
        self._repeat()

    def _repeat(self) -> None:
        request, families, slots = self.request, self.families, slots_of(self.request)

        def by_family(values: Sequence[Sql]) -> Sql:
            choices = ((own("variant").eq(index), value) for index, value in enumerate(values))
            return case(choices) if len(values) > 1 else values[0]

        columns = self._labels() | {name: own(name) for name in ("variant", *self.counted)}
        columns["state"] = by_family([state_of(f, request, self.steps.writer) for f in families])
        if request.sampling.cluster:
            columns["bucket"] = by_family([column("bucket") if f.bucketed else 0 for f in families])
        for name in self.measures:
            columns[name] = by_family([column(f"{name}_{i}") for i in range(len(families))])
        self.steps.add_repeated("pf_slots", columns, slot=len(slots.parts), variant=len(families))

    def _in_grouping_sets(self) -> None:
        """Group by each attribute alone, with aggregates for each state of the one family."""
        steps, grouping, (family,) = self.steps, self.request.grouping, self.families
        state, states = own("state"), range(family.states)
        measures = measures_of(family, self.request, steps.writer)
        sets = [[grouping.column_keys[part] for part in a.parts] for a in grouping.attributes]
        # The first set that is wholly present is the row's own, since the largest come first.
        slot = case(
            (exp.Grouping(expressions=[*map(column, keys)]).eq(0), number)
            for number, keys in sorted(enumerate(sets), key=lambda entry: -len(entry[1]))
        )
        labels = {name: column(name) for name in grouping.inputs()}
        marks = {name: column(name).eq(1) for name in self.watched}
        marks |= {name: rows for name, (_, rows) in self._faults().items()}
        steps.add(
            "pf_states",
            labels | marks | measures | {"state": state_of(family, self.request, steps.writer)},
        )
        once = {name: exp.CountIf(this=column(name)) for name in marks}
        totals: dict[str, Sql] = {f"rows_{k}": exp.CountIf(this=state.eq(k)) for k in states}
        for name in measures:
            totals |= {
                f"{name}_{k}": merged(name, case([(state.eq(k), column(name))])) for k in states
            }
        listed = (exp.Tuple(expressions=[*map(column, (*grouping.strata_keys, *k))]) for k in sets)
        query = steps.select(labels | {"slot": slot} | once | totals)
        steps.append("pf_reduced", query.group_by(exp.GroupingSets(expressions=[*listed])))
        columns = self._labels() | {"variant": 0, "state": own("state")}
        columns |= {name: case([(own("state").eq(0), column(name))], 0) for name in once}
        for name in ("rows", *measures):
            columns[name] = case((own("state").eq(k), column(f"{name}_{k}")) for k in states)
        steps.add_repeated("pf_slots", columns, state=family.states)

    def _labels(self) -> dict[str, Sql]:
        """The strata, the slot and its keys."""
        grouping = self.request.grouping
        columns = {name: column(name) for name in (*grouping.strata_keys, "slot")}
        for key in slots_of(self.request).keys:
            held = ((n, column(grouping.column_keys[index])) for n, index in key.columns.items())
            columns[key.name] = case((column("slot").eq(n), value) for n, value in held)
        return columns

    def _faults(self) -> Mapping[str, tuple[str, Sql]]:
        """For each check, the input that it is on, and the rows that it finds."""
        faults = {}
        for index, check in enumerate(self.request.row_checks()):
            value = column("patient" if check.input == "cluster" else check.input)
            found = is_null(value) if check.least is None else value >= check.least
            faults[f"check{index}"] = check.input, found
        return faults

    def _measures(self) -> Mapping[str, tuple[str, Sql]]:
        """Each family's measures, under names of their own."""
        return {
            f"{name}_{index}": (name, value)
            for index, family in enumerate(self.families)
            for name, value in measures_of(family, self.request, self.steps.writer).items()
        }
