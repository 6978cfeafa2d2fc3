"""Any result table as a Great Tables object, for a paper or a slide."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import polars as pl

from polars_fair.counting.cells import whole_total
from polars_fair.display import tidy
from polars_fair.display.cells import as_text, estimate, is_key
from polars_fair.display.layouts import layout_of
from polars_fair.display.validation import is_validation, validation_table
from polars_fair.errors import InputError, bad_argument, missing_extra
from polars_fair.formats.comparison import GATE_COLUMNS, has_no_partner
from polars_fair.formats.kinds import BUCKET, BUCKET_BIN, GROUP_KEYS
from polars_fair.formats.labels import EVERYONE, label
from polars_fair.formats.numbers import p_value
from polars_fair.formats.stored import recognise
from polars_fair.formats.text import NOBODY, check_about, heading_of, printable
from polars_fair.lazy.collecting import collect, lazy
from polars_fair.metrics import GAP_TITLES, RATES
from polars_fair.options.values import is_whole

if TYPE_CHECKING:
    from great_tables import GT

MOST_ROWS = 5_000
_TITLES = {rate.name: rate.plain_title for rate in RATES} | GAP_TITLES
_TITLES |= {"auroc": "AUROC", "ece": "ECE", "n": "n", "p": "p", "diff": "Difference"}
_TITLES |= {cell: cell.upper() for cell in ("tp", "fp", "fn", "tn")}
_EXACT = ("threshold", "tolerance", "since", "bin_low", "bin_high", "range_low", "range_high")


def styled_table(
    frame: pl.DataFrame | pl.LazyFrame,
    decimals: int,
    title: str | None,
    about: Mapping[str, str] | None,
) -> "GT":
    """The result of `style`."""
    try:
        import great_tables  # noqa: F401
    except ImportError:
        raise missing_extra("style()", "report") from None
    if not is_whole(decimals, 0, 12):
        raise bad_argument("decimals", "must be a whole number from 0 to 12.")
    if not isinstance(title, str | None):
        raise bad_argument("title", "takes text.")
    check_about(about)
    if (table := collect(_buckets_added(lazy(frame)).head(MOST_ROWS + 1))).height > MOST_ROWS:
        raise InputError(f"A styled table has at most {MOST_ROWS:,} rows. Filter this one.")
    styled = (
        validation_table(table, decimals) if is_validation(table) else _row_by_row(table, decimals)
    )
    for key, text in (about or {}).items():
        styled = styled.tab_source_note(as_text(f"{heading_of(key)}: {text}"))
    return styled if title is None else styled.tab_header(as_text(title))


def _row_by_row(table: pl.DataFrame, decimals: int) -> "GT":
    """A table with the result's own rows, and each estimate's limits in its cell."""
    from great_tables import GT

    layout = layout_of(table, decimals)
    limits = {name: found for name in table.columns if (found := _limits(name, table))}
    hidden = {*GATE_COLUMNS, *layout.hidden, *(name for ends in limits.values() for name in ends)}
    shown = [name for name in table.columns if name not in hidden]
    cells, titles, numbers = {}, {}, []
    for index, name in enumerate(shown):
        key = f"c{index}"
        texts = layout.cells.get(name) or _cells(table, name, limits.get(name), decimals)
        cells[key] = layout.blanked(name, texts)
        titles[key] = as_text(layout.titles.get(name) or _title(name, table))
        numbers += [key] if table[name].dtype.is_numeric() else []
    styled = GT(pl.DataFrame(cells, dict.fromkeys(cells, pl.String)), auto_align=False)
    styled = styled.cols_label({**titles}).cols_align("left").cols_align("right", numbers)
    for note in layout.notes:
        styled = styled.tab_source_note(note)
    return styled


def _buckets_added(plan: pl.LazyFrame) -> pl.LazyFrame:
    """A clustered counts table with one row for each group. Any other table stays as it is."""
    names = plan.collect_schema().names()
    if BUCKET not in names or BUCKET_BIN in names or "group" not in names:
        return plan
    stored = recognise(plan)
    keys = [name for name in names if name in (*stored.strata, *stored.variants, *GROUP_KEYS)]
    totals = (whole_total(name) for name in names if name not in (*keys, BUCKET))
    return plan.group_by(pl.selectors.by_name(keys), maintain_order=True).agg(totals)


def _limits(name: str, table: pl.DataFrame) -> list[str]:
    ends = [end if name == "value" else f"{name}_{end}" for end in ("low", "high")]
    return ends if all(end in table.columns for end in ends) else []


def _title(name: str, table: pl.DataFrame) -> str:
    if is_key(name, table) or name in _TITLES:
        return printable(heading_of(name) if is_key(name, table) else _TITLES[name])
    stem, _, end = name.rpartition("_")
    words = {"diff": "difference"}.get(end, end)
    return f"{_TITLES[stem]} {words}" if stem in _TITLES else printable(heading_of(name))


def _cells(table: pl.DataFrame, name: str, limits: list[str] | None, decimals: int) -> list[str]:
    column = table[name].alias("value")
    if column.dtype.is_numeric() and name not in _EXACT and not is_key(name, table):
        if column.dtype.is_integer():
            return ["" if value is None else f"{value:,}" for value in column]
        if name == "p" or name.endswith("_p"):
            return ["" if p is None else p_value(p) for p in column]
        rows = zip(column.fill_nan(None), *(table[end] for end in limits or ()), strict=True)
        return [estimate(decimals, *row) for row in rows]
    text = label(pl.col("value"), column.dtype)
    if name.startswith("group") or is_key(name, table):
        text = tidy.shown(text)
    if name in ("metric", "rate"):
        text = text.replace(_TITLES)
    texts = (
        column.to_frame().select(text.fill_null("undefined" if name == "alarm" else "")).to_series()
    )
    if name in ("group", "group_1") and "attribute" in table:
        texts = texts.scatter(table["attribute"].is_null().arg_true(), EVERYONE)
    if name == "group_2":
        alone = table.select(has_no_partner(table.columns)).to_series()
        texts = texts.scatter(alone.arg_true(), NOBODY)
    return [as_text(cell) for cell in texts]
