"""Make several tables from one pass over the rows, in flat memory.

Polars can share a scan between plans, but it then keeps every row that the slowest has not reached.
Here each plan runs in a thread, and the scan waits for them all after a few batches.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from queue import Empty, Full, Queue

import polars as pl

from polars_fair.counting.codes import fresh_categories
from polars_fair.lazy.collecting import collect, in_batches
from polars_fair.lazy.streaming import scan_batches
from polars_fair.request.columns import Column, InputFrame
from polars_fair.request.resolve import Request

_BATCHES_AHEAD = 4
# How often a scan that is waiting for a plan looks whether that plan has failed.
_WAIT_SECONDS = 0.05

_Batches = Queue[pl.DataFrame | None]


class _SharedRows(InputFrame):
    """Rows whose inputs are all worked out in one plan.

    Attributes:
        inputs: Each distinct input that a plan has asked for.
        queues: The batches on their way to each plan. None marks the end.
    """

    def __init__(self, plan: pl.LazyFrame) -> None:
        super().__init__(plan)
        self.inputs: dict[str, pl.Expr] = {}
        self.queues: list[_Batches] = []

    def read(self, inputs: Mapping[str, pl.Expr]) -> pl.LazyFrame:
        names = {key: self._name_of(value) for key, value in inputs.items()}
        queue: _Batches = Queue(_BATCHES_AHEAD)
        self.queues.append(queue)
        schema = self.rows().collect_schema()
        unread = [queue]
        # Two readers would each get half of the batches, so a second one finds no queue and fails.
        batches = scan_batches(
            lambda _: _until_the_end(unread.pop()), {n: schema[n] for n in names.values()}
        )
        return batches.select(**names)

    def _name_of(self, value: pl.Expr) -> str:
        same = (name for name, other in self.inputs.items() if other.meta.eq(value))
        name = next(same, f"input{len(self.inputs)}")
        self.inputs[name] = value
        return name

    def rows(self) -> pl.LazyFrame:
        return super().read(self.inputs)


def _until_the_end(queue: _Batches) -> Iterator[pl.DataFrame]:
    while (batch := queue.get()) is not None:
        yield batch


def in_one_pass(
    request: Request, planners: Sequence[Callable[[Request], pl.LazyFrame]]
) -> list[pl.DataFrame]:
    """Collect each planner's plan, which must read the request's rows exactly once."""
    source = _SharedRows(request.source.plan)
    grouping = replace(request.grouping, columns=tuple(map(_numbered, request.grouping.columns)))
    plans = [plan(replace(request, source=source, grouping=grouping)) for plan in planners]
    with ThreadPoolExecutor(len(plans)) as threads:
        running = [threads.submit(collect, plan) for plan in plans]
        try:
            for batch in chain(in_batches(source.rows()), [None]):
                for queue in source.queues:
                    _hand_over(batch, queue, running)
            return [each.result() for each in running]
        finally:
            for queue in source.queues:
                _stop(queue)


def _numbered(column: Column) -> Column:
    """Number a column of text once, for all the plans."""
    if column.dtype != pl.String:
        return column
    dtype = fresh_categories()
    return replace(column, expr=column.expr.cast(dtype), dtype=dtype)


def _hand_over(
    batch: pl.DataFrame | None, queue: _Batches, running: Sequence[Future[pl.DataFrame]]
) -> None:
    """Wait for room in a queue. If a plan fails meanwhile, raise its error."""
    while True:
        for finished in (each for each in running if each.done()):
            finished.result()
        with suppress(Full):
            return queue.put(batch, timeout=_WAIT_SECONDS)


def _stop(queue: _Batches) -> None:
    """Let a plan end, wherever it is."""
    with suppress(Empty):
        while True:
            queue.get_nowait()
    queue.put(None)
