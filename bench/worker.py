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


@dataclass
class Task:
    """What a contender returns once it has done its untimed setup.

    `run` is timed. `answer` turns its result into rows of text and numbers, in any order, which
    every contender in a race must agree on. Short tasks set `repeats`, and get one warm-up run.
    """

    run: Callable[[], Any]
    answer: Callable[[Any], list[list[Any]]] | None = None
    repeats: int = 1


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
    seconds = []
    for _ in range(task.repeats):
        start = time.perf_counter()
        result = task.run()
        seconds.append(time.perf_counter() - start)
    measured = {"seconds": statistics.median(seconds), "megabytes": peak_megabytes()}
    measured["answer"] = task.answer(result) if task.answer and answer == "yes" else None
    Path(output).write_text(json.dumps(measured))


if __name__ == "__main__":
    main(*sys.argv[1:])
