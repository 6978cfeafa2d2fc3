"""Time one contender in this process. It needs only the standard library."""

import importlib
import json
import re
import resource
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass
class Task:
    """What a contender returns once it has done its untimed setup.

    `run` is timed. `answer` turns its result into rows of text and numbers, in any order, which
    every contender in a race must agree on. Short tasks set `repeats`, and get one warm-up run.
    If the work is done `in_child` processes, the memory is theirs.
    """

    run: Callable[[], Any]
    answer: Callable[[Any], list[list[Any]]] | None = None
    repeats: int = 1
    in_child: bool = False


def peak_megabytes() -> float:
    """The most memory that this process has held."""
    status = Path("/proc/self/status")
    if status.exists():
        # On Linux, getrusage would include the parent's peak from before the exec.
        return int(re.findall(r"VmHWM:\s*(\d+)", status.read_text())[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def main(target: str, options: str, answer: str, output: str) -> None:
    module, function = target.split(":")
    contender = getattr(importlib.import_module(f"bench.contenders.{module}"), function)
    task = contender(**json.loads(options))
    if task.repeats > 1:
        task.run()
    seconds, processor_start = [], time.process_time()
    for _ in range(task.repeats):
        start = time.perf_counter()
        result = task.run()
        seconds.append(time.perf_counter() - start)
    processor_seconds = (time.process_time() - processor_start) / task.repeats
    children = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * _RSS_UNIT / 1e6
    memory = children if task.in_child else peak_megabytes()
    measured = {"seconds": statistics.median(seconds), "megabytes": memory}
    measured["processor_seconds"] = processor_seconds
    measured["answer"] = task.answer(result) if task.answer and answer == "yes" else None
    Path(output).write_text(json.dumps(measured))


if __name__ == "__main__":
    main(*sys.argv[1:])
