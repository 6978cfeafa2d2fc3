"""Run contenders in fresh processes, in turns, and check that they agree."""

import json
import math
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import venv
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
WORK = Path(os.environ.get("POLARS_FAIR_BENCH_DIR", ROOT / "bench" / ".work"))

# Each peer gets the versions that it asks for: faircare, for one, needs an older Polars.
ENVIRONMENTS = {
    "duckdb": ["duckdb", "polars", "pyarrow"],
    "pandas": ["pandas", "pyarrow", "fairlearn", "scikit-learn"],
    "faircare": ["faircare"],
    "plugins": ["polars_ds", "rapidstats", "pyarrow", "numpy", "scikit-learn"],
    "remedies": ["fairlearn", "error-parity", "oxonfair", "aif360", "pyarrow"],
}
_QUICK_SHARE = 500
_MEASURED = ("seconds", "megabytes", "processor_seconds")


@dataclass(frozen=True)
class Entry:
    """A contender: `target` is "module:function" in `bench.contenders`, called with `options`."""

    name: str
    target: str
    options: dict[str, Any]
    environment: str | None = None
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Result:
    """The medians of a contender's runs, and each run's seconds."""

    seconds: float
    megabytes: float
    processor_seconds: float = 0.0
    rounds: Sequence[float] = ()

    def speed_over(self, peer: "Result") -> str:
        """The median of the peer's time over ours in each round, with the range."""
        ratios = [theirs / ours for theirs, ours in zip(peer.rounds, self.rounds, strict=True)]
        return f"{times(statistics.median(ratios))} ({min(ratios):.2f} to {max(ratios):.2f})"

    @property
    def time(self) -> str:
        if self.seconds < 1:
            return f"{self.seconds * 1000:.3g} ms" if self.seconds < 0.9995 else "1 s"
        return f"{self.seconds:.3g} s"

    @property
    def memory(self) -> str:
        return f"{self.megabytes:,.0f} MB"


@dataclass(frozen=True)
class Bench:
    """One run of the benchmark. A quick one only shows that everything still works."""

    quick: bool

    def rows(self, full: int) -> int:
        """How many rows to use in place of `full`."""
        return min(full, max(full // _QUICK_SHARE, 20_000)) if self.quick else full

    def race(self, *entries: Entry, rounds: int = 3, agree: bool = True) -> list[Result]:
        """Run each entry `rounds` times, interleaved so that a slow minute hits them all."""
        runs: list[list[dict[str, Any]]] = [[] for _ in entries]
        for turn in range(1 if self.quick else rounds):
            for entry, own in zip(entries, runs, strict=True):
                own.append(_run(entry, answer=agree and turn == 0))
                last = Result(own[-1]["seconds"], own[-1]["megabytes"])
                progress(f"  {entry.name}: {last.time}, {last.memory}")
        if agree:
            _check_agreement(entries, [own[0]["answer"] for own in runs])
        return [
            Result(
                *(statistics.median(run[key] for run in own) for key in _MEASURED),
                [run["seconds"] for run in own],
            )
            for own in runs
        ]


def answer_of(entry: Entry) -> tuple[Result, Any]:
    """Run a contender once, whose answer need not be another's."""
    run = _run(entry, answer=True)
    return Result(run["seconds"], run["megabytes"]), run["answer"]


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """A Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def times(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 20 else f"{ratio:.2f}x"


def python_of(environment: str | None) -> str:
    """An environment's interpreter, installing the environment on first use."""
    if environment is None:
        return sys.executable
    folder = WORK / f"env-{environment}"
    python, stamp = folder / "bin" / "python", folder / "installed"
    packages = ENVIRONMENTS[environment]
    if not stamp.exists() or stamp.read_text() != " ".join(packages):
        progress(f"Installing {', '.join(packages)}")
        venv.create(folder, clear=True, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        stamp.write_text(" ".join(packages))
    return str(python)


def _run(entry: Entry, *, answer: bool) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "result.json"
        arguments = [
            entry.target,
            json.dumps(entry.options),
            "yes" if answer else "no",
            str(output),
        ]
        command = [python_of(entry.environment), "-m", "bench.worker", *arguments]
        subprocess.run(command, check=True, cwd=ROOT, env=os.environ | entry.variables)
        measured: dict[str, Any] = json.loads(output.read_text())
    return measured


def _check_agreement(entries: Sequence[Entry], answers: Sequence[Any]) -> None:
    given = [
        (e, sorted(a, key=str)) for e, a in zip(entries, answers, strict=True) if a is not None
    ]
    if len(given) < 2 or not given[0][1]:
        raise SystemExit(f"{entries[0].name} has no answer to compare with another.")
    for entry, answer in given[1:]:
        if not _close(answer, given[0][1]):
            raise SystemExit(f"{entry.name} and {given[0][0].name} got different answers.")


def _close(first: Any, second: Any) -> bool:
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_close, first, second))
    if isinstance(first, float) and isinstance(second, float):
        return math.isclose(first, second, rel_tol=1e-8, abs_tol=1e-9)
    return bool(first == second)


def machine(packages: Sequence[tuple[str | None, str]]) -> str:
    """A sentence on the hardware, and on the version of each package in its environment."""
    cpu = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", cpu.read_text()) if cpu.exists() else []
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    versions = []
    for environment, package in packages:
        code = f"from importlib.metadata import version; print(version({package!r}))"
        found = subprocess.check_output([python_of(environment), "-c", code], text=True)
        versions.append(f"{package} {found.strip()}")
    return (
        f"Measured on {os.cpu_count()} cores ({names[0] if names else platform.machine()}) with "
        f"{memory:.0f} GiB, {platform.system()}, Python {platform.python_version()}, "
        f"{', '.join(versions)}."
    )
