"""Run suites, and put each one's table between its markers in the docs."""

import argparse
import importlib
import pkgutil
import re

from bench import suites
from bench.harness import ROOT, Bench, progress

PAGE = ROOT / "docs" / "measurements.md"
# Spark has an environment of its own, which lacks what the other suites import.
_ON_REQUEST = ("spark",)


def main() -> None:
    known = [found.name for found in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(known)}")
    parser.add_argument(
        "--quick", action="store_true", help="small sizes; the docs stay as they are"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(known):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")
    for name in arguments.suites or [each for each in known if each not in _ON_REQUEST]:
        progress(f"== {name}")
        _replaced(name, "")
        text = importlib.import_module(f"bench.suites.{name}").run(Bench(arguments.quick))
        print(text, end="\n\n", flush=True)
        if not arguments.quick:
            partial = PAGE.with_suffix(".partial")
            partial.write_text(_replaced(name, text), encoding="utf-8")
            partial.replace(PAGE)


def _replaced(name: str, text: str) -> str:
    start, end = f"<!-- bench:{name} -->", f"<!-- /bench:{name} -->"
    whole, found = re.subn(
        f"(?s){start}.*{end}", lambda _: f"{start}\n{text}\n{end}", PAGE.read_text(encoding="utf-8")
    )
    if not found:
        raise SystemExit(f"docs/{PAGE.name} lacks the markers {start} and {end}.")
    return whole


if __name__ == "__main__":
    main()
