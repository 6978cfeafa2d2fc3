"""Every Python example in the README and the docs runs, and prints what the page says.

A page's `python` blocks run in order, in one namespace, in an empty folder. A `text` block right
after one is its output. A block after the line `<!-- tested in PATH -->` is left to that test.
"""

import contextlib
import io
import re
import tomllib
from pathlib import Path

import polars as pl
import pytest

import polars_fair

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(
    r"(?:<!-- tested in (\S+) -->\n)?^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.S | re.M
)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_print_what_the_page_says(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    with pl.Config():
        for elsewhere, code, shown in EXAMPLE.findall(page.read_text(encoding="utf-8")):
            if elsewhere:
                # That test must read this page, and run what it finds there.
                test = (ROOT / elsewhere).read_text(encoding="utf-8")
                assert page.name in test
                assert re.search(r"\bexec\(|\.write_text\(", test)
                continue
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(compile(code, page.name, "exec"), names)
            assert printed.getvalue().rstrip() == shown.rstrip()


def anchors(page):
    """The anchor of each heading, as GitHub and MkDocs both make it."""
    prose = re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.S | re.M)
    headings = re.findall(r"^#+ (.*)", prose, re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading_that_exist(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/architecture.md"])
def test_the_files_and_names_that_contributors_are_sent_to_exist(page):
    text, package = (ROOT / page).read_text(encoding="utf-8"), ROOT / "polars_fair"
    paths = set(re.findall(r"`([\w/]+(?:\.py|/))`", text)) - {"site/"}
    assert [
        path for path in paths if not ((package / path).exists() or (ROOT / path).exists())
    ] == []
    for name, path in re.findall(r"`(\w+)` in `([\w/]+\.py)`", text):
        source = (package / path).read_text(encoding="utf-8")
        assert re.search(rf"^(def |class )?{name}\b", source, re.M), f"{name} is not in {path}"


def test_the_architecture_lists_the_layers_that_import_linter_holds():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    layers = settings["tool"]["importlinter"]["contracts"][0]["layers"][1:]
    layout = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8").split("## ")[1]
    listed = [re.findall(r"`(\w+)", cell) for cell in re.findall(r"^\| (`.*?) \|", layout, re.M)]
    assert listed == [layer.split(" | ") for layer in layers]


def test_the_four_fifths_recipe_accepts_exactly_four_fifths():
    page = (ROOT / "docs" / "gate.md").read_text(encoding="utf-8")
    recipe = next(code for _, code, _ in EXAMPLE.findall(page) if "breaches" in code)
    flagged = [("a", 60), ("b", 75), ("c", 60), ("d", 59)]
    rows = pl.DataFrame([{"g": g, "p": k < top} for g, top in flagged for k in range(100)])
    names = {
        "pl": pl,
        "ratios": rows.fair.independence(y_true="p", y_pred="p", sensitive="g", ratios=True),
    }
    exec(recipe[recipe.index("ratio = ") :], names)
    assert names["breaches"].select("group_1", "group_2").rows() == [("b", "d")]


def test_the_reference_has_every_public_function_and_class():
    listed = re.findall(r"^::: (.*)", (ROOT / "docs" / "reference.md").read_text("utf-8"), re.M)
    modules = (
        polars_fair,
        polars_fair.datasets,
        polars_fair.plots,
        polars_fair.spark,
        polars_fair.sql,
    )
    public = [f"{m.__name__}.{n}" for m in modules for n in m.__all__ if callable(getattr(m, n))]
    assert sorted(listed) == sorted(public)
