"""The report in the system's Chromium, with the network off. Run by `make test-browser`."""

import io
import os
import shutil
from pathlib import Path

import polars as pl
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright
from pypdf import PdfReader

import polars_fair
from polars_fair.cli.main import main

SCRIPT = "<script>alert(1)</script>"
IMAGE = '"><img src=x onerror=alert(2)>'
LONG = "Regional Health Insurance Cooperative of the Northern Valley, preferred provider plan {}"
DATA = os.environ.get("POLARS_FAIR_TEST_DATA")
PUBLIC = {
    "diabetes": "diabetes.parquet --y-true readmitted --y-score score --threshold 0.15 "
    "--sensitive race gender age admission_type_id --cluster patient_nbr --tolerance 0.1",
    "compas": "compas.csv --y-true label_value --y-pred score --sensitive race sex age_cat",
}
_PUBLIC = pytest.mark.skipif(not DATA, reason="POLARS_FAIR_TEST_DATA does not name the public data")
REAL = ["demo", *(pytest.param(name, marks=_PUBLIC) for name in PUBLIC)]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.fail("Chromium is not on PATH. `make test-browser` installs it.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def reports(tmp_path_factory, glaucoma):
    folder = tmp_path_factory.mktemp("reports")
    rows = glaucoma.with_columns(
        pl.col("race").replace({"Black": SCRIPT, "Asian": "{{ 7 * 7 }}"}).alias(IMAGE),
        payer=pl.format(LONG, pl.col("patient_id") % 50),
        site=pl.lit("</svg></style>" + SCRIPT),
    )
    shared = {"y_true": "surgery", "threshold": 0.2, "tolerance": 0.1}
    polars_fair.write_report(
        rows,
        path=folder / "markup.html",
        y_score={"risk_a": "risk_a", "<b>b</b>": "risk_b"},
        sensitive=IMAGE,
        by="site",
        title="</title>" + SCRIPT,
        outcome=IMAGE + "{model}",
        about={SCRIPT: IMAGE},
        baseline="<b>b</b>",
        **shared,
    )
    polars_fair.write_report(
        rows, path=folder / "long.html", y_score="risk_b", sensitive="payer", **shared
    )
    polars_fair.write_report(
        rows.head(1_500),
        path=folder / "tiny.html",
        y_score=["risk_a", "risk_b"],
        sensitive=["race", "payer", "age_group"],
        at_least={"sensitivity": 0.7},
        **shared,
    )
    main(["demo", "--report", str(folder / "demo.html")])
    for name, words in PUBLIC.items() if DATA else ():
        file, *flags = words.split()
        main(["report", str(Path(DATA) / file), *flags, "-o", str(folder / f"{name}.html")])
    return folder


@pytest.fixture
def opened(browser, reports):
    """Open a report, and fail afterwards if it logged anything or asked for anything else."""
    context = browser.new_context(offline=True)
    events = []

    def open_report(name, width=1200):
        page, address = context.new_page(), (reports / f"{name}.html").as_uri()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(error.message))
        page.on("dialog", lambda dialog: (events.append("dialog"), dialog.dismiss()))
        page.on("request", lambda request: request.url == address or events.append(request.url))
        page.goto(address)
        return page

    yield open_report
    context.close()
    assert events == []


def test_every_chart_is_drawn_with_visible_points(opened):
    page = opened("markup")
    figures = page.locator("figure").all()
    assert len(figures) == 10
    for figure in figures:
        assert figure.locator("svg").bounding_box()["height"] > 100
        assert figure.locator(".role-mark.mark-symbol path").first.is_visible()


def test_markup_in_labels_names_and_titles_is_shown_as_text(opened):
    page = opened("markup")
    assert page.locator("script, img").count() == 0
    assert page.title() == page.locator("h1").inner_text() == "</title>" + SCRIPT
    assert page.locator("#groups tbody th", has_text=SCRIPT).first.is_visible()
    assert page.locator("#groups tbody th", has_text="{{ 7 * 7 }}").first.is_visible()
    assert IMAGE + "{model}" in page.locator(".findings .said").first.inner_text()
    assert page.locator("#scores svg text", has_text=SCRIPT).first.is_visible()
    assert page.locator("#groups svg text", has_text="<b>b</b>").first.is_visible()


@pytest.mark.parametrize("name", ["markup", "long", *REAL])
@pytest.mark.parametrize("width", [375, 1200])
def test_the_page_fits_the_screen_and_chart_text_is_whole_and_legible(opened, name, width):
    page = opened(name, width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    scrolling = "tables => tables.filter(table => table.scrollWidth > table.clientWidth).length"
    assert (
        page.eval_on_selector_all(".sheet" if width > 400 else "#performance .sheet", scrolling)
        == 0
    )
    faults = page.evaluate("""() => [...document.querySelectorAll("svg text")].filter(text => {
        const own = text.getBoundingClientRect();
        const chart = text.ownerSVGElement.getBoundingClientRect();
        const cut = own.left < chart.left - 1 || own.right > chart.right + 1;
        return text.textContent && (cut || own.height < 8);
    }).map(text => text.textContent)""")
    assert faults == []


def test_in_print_no_table_or_chart_is_cut_off(opened):
    page = opened("long", 688)
    page.emulate_media(media="print")
    boxes = page.evaluate("""() => [...document.querySelectorAll("table, figure")]
        .map(item => [item.tagName, item.getBoundingClientRect().toJSON()])""")
    assert max(box["right"] for _, box in boxes) <= 688
    assert 0 < max(box["height"] for tag, box in boxes if tag == "FIGURE") < 900
    assert page.pdf().startswith(b"%PDF")


@pytest.mark.parametrize("name", ["markup", *REAL])
@pytest.mark.parametrize("width", [375, 1200])
def test_axe_core_finds_no_fault(opened, name, width):
    results = Axe().run(opened(name, width)).response
    assert results["passes"]
    assert [fault["id"] for fault in results["violations"]] == []


@pytest.mark.parametrize("name", ["markup", "long", "tiny", *REAL])
@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_the_first_page_prints_whole(opened, name, paper):
    pages = [
        own.extract_text() for own in PdfReader(io.BytesIO(opened(name).pdf(format=paper))).pages
    ]
    assert "cannot tell you that a model is fair" in " ".join(pages[0].split())
    assert pages[0].strip().endswith("Next review")
    assert pages[1].startswith(("What did not fit", "How is each group served?"))
    assert name != "demo" or len(pages) <= 9


def test_a_long_table_folds_on_screen_and_prints_whole(opened):
    page = opened("long")
    rows = page.locator("#groups tbody tr:visible")
    assert rows.count() == 6
    page.emulate_media(media="print")
    assert rows.count() == 50
    page.emulate_media(media="screen")
    page.locator("#groups summary").click()
    assert rows.count() == 50


def test_every_link_leads_to_a_section(opened):
    page = opened("markup")
    targets = {link.get_attribute("href") for link in page.locator("a").all()}
    assert len(targets) >= 7
    assert all(page.locator(f"section{target}").count() == 1 for target in targets)
