"""The result of `performance` as a journal prints it: measures down, and groups across."""

from typing import TYPE_CHECKING

import polars as pl

from polars_fair.display import tidy
from polars_fair.display.cells import as_text, estimate, has_results, is_key
from polars_fair.display.measures import measure_titles
from polars_fair.formats.labels import label
from polars_fair.formats.results import PERFORMANCE_COLUMNS
from polars_fair.formats.text import heading_of

if TYPE_CHECKING:
    from great_tables import GT

_GROUP = ("attribute", "group")
_SIZES = {"n": "n", "events": "Events", "excluded": "Excluded"}
_EXPLAINED = {
    "auroc": "AUROC is the area under the receiver operating characteristic curve.",
    "calibration_intercept": "The calibration intercept is fitted with the slope held at 1.",
}


def is_validation(table: pl.DataFrame) -> bool:
    """Whether a table is from `performance`, with one row for each cell and no added column."""
    if table.is_empty() or not has_results(table, *_GROUP, "measure", "value"):
        return False
    keys = [name for name in table.columns if is_key(name, table)]
    return {*table.columns} <= {*keys, "attribute", *PERFORMANCE_COLUMNS} and not table.select(
        pl.selectors.by_name(*keys, *_GROUP, "measure")
    ).is_duplicated().any()


def validation_table(table: pl.DataFrame, decimals: int) -> "GT":
    """The table, with a lettered footnote for each note."""
    from great_tables import GT

    keys = [name for name in table.columns if is_key(name, table) and name != "threshold"]
    thresholds = table["threshold"].drop_nulls().unique() if "threshold" in table else pl.Series()
    rows = _rows(table, keys, with_threshold=len(thresholds) > 1)
    groups = rows.unique("column", maintain_order=True)
    notes = tidy.distinct(rows["note"].drop_nulls())
    markers = {note: f"[{_letters(index)}]" for index, note in enumerate(notes)}
    stub = [f"key{i}" for i in range(len(keys))]
    body = _body(rows, stub, markers, decimals)

    columns = groups["column"].to_list()
    styled = GT(body.select(*stub, "title", *columns), auto_align=False)
    headings = {"title": "Measure"} | dict(zip(stub, map(heading_of, keys), strict=True))
    headings |= dict(groups.select("column", "heading").iter_rows())
    styled = styled.cols_label({name: as_text(text) for name, text in headings.items()})
    styled = styled.cols_align("left").cols_align("right", columns)
    for (attribute,), under in groups.drop_nulls("attribute").group_by(
        "attribute", maintain_order=True
    ):
        spanned = under["column"].to_list()
        styled = styled.tab_spanner(as_text(heading_of(attribute)), spanned, id=f"over{spanned[0]}")

    general = ["Confidence intervals are in parentheses."] if rows["low"].count() else []
    if len(thresholds) == 1:
        general.append(f"A score of {thresholds[0]} or more is positive.")
    general += [text for name, text in _EXPLAINED.items() if name in table["measure"]]
    footnotes = [f"{marker} {note}" for note, marker in markers.items()]
    for text in filter(None, [" ".join(general), *footnotes]):
        styled = styled.tab_source_note(as_text(text))
    return styled


def _rows(table: pl.DataFrame, keys: list[str], *, with_threshold: bool) -> pl.DataFrame:
    """The rows under names of our own, each with the `column` that it belongs in."""
    optional = {
        name: pl.col(name) if has_results(table, name) else pl.lit(None)
        for name in ("low", "high", "note", *_SIZES)
    }
    named = {
        f"key{i}": tidy.shown(label(pl.lit(table[name]), table.schema[name]))
        for i, name in enumerate(keys)
    }
    is_cohort, group = pl.col("attribute").is_null(), pl.col("group").cast(pl.String)
    rows = table.select(
        pl.col(_GROUP).cast(pl.String),
        "value",
        **named,
        **optional,
        title=measure_titles(table, with_threshold=with_threshold),
        heading=pl.when(is_cohort).then(pl.lit("Overall")).otherwise(tidy.shown(group)),
    )
    first_seen = pl.int_range(pl.len()).alias("place")
    return rows.with_columns(first_seen).with_columns(
        column="c" + pl.col("place").min().over(_GROUP).cast(pl.String)
    )


def _body(
    rows: pl.DataFrame, stub: list[str], markers: dict[str, str], decimals: int
) -> pl.DataFrame:
    """For each stratum and model, the groups' sizes and then a line for each measure."""
    sizes = [name for name in _SIZES if rows[name].count()]
    if "excluded" in sizes and not rows["excluded"].sum():
        sizes.remove("excluded")
    lines: list[dict[str, str]] = []
    for block in rows.partition_by(stub) if stub else [rows]:
        keys = {name: as_text(block[name][0]) for name in stub}
        for name in sizes:
            counts = block.select("column", name).drop_nulls().iter_rows()
            lines.append(keys | {"title": _SIZES[name]} | {at: f"{n:,}" for at, n in counts})
        for (title,), measured in block.group_by("title", maintain_order=True):
            cells = measured.select("column", "note", "value", "low", "high").iter_rows()
            texts = {
                at: f"{estimate(decimals, *numbers)} {markers.get(note, '')}".rstrip()
                for at, note, *numbers in cells
            }
            lines.append(keys | {"title": as_text(title)} | texts)
    schema = dict.fromkeys([*stub, "title", *tidy.distinct(rows["column"])], pl.String)
    return pl.DataFrame(lines, schema).fill_null("")


def _letters(index: int) -> str:
    """a to z, and then aa, ab and so on."""
    earlier, last = divmod(index, 26)
    return (_letters(earlier - 1) if earlier else "") + chr(ord("a") + last)
