"""How repeat visits widen what is estimated from scores, from each bucket's coarse bins.

A *design effect* is an estimate's variance over what it would be if every row were another patient.
The coarse bins are enough to measure it, and it then multiplies the variance from the fine ones.
"""

from collections.abc import Callable, Mapping

import polars as pl

from polars_fair.formats.packed import (
    BUCKETS,
    PACKED,
    RecordLayout,
    Records,
    in_chunks,
    row_by_row,
    unpack,
)
from polars_fair.lazy.arrays import Numbers, np

# A group's influence on its AUROC, by bucket, is packed with this layout.
INFLUENCE = RecordLayout(("people",))
AUROC_DESIGN = pl.Struct({"effect": pl.Float64, "freedom": pl.Float64, "influence": pl.Binary})
_RESIDUAL_DESIGN = pl.Struct({"effect": pl.Float64, "freedom": pl.Float64})


def _on_levels(
    packed: pl.Expr,
    layout: RecordLayout,
    levels: int,
    kernel: Callable[[Numbers, Numbers], pl.DataFrame],
    dtype: pl.Struct,
) -> pl.Expr:
    """Apply a kernel to each group's masses and squared weights, by level, class and bucket."""

    def each_chunk(column: pl.Series) -> pl.Series:
        parts = []
        for run in in_chunks(column, levels * 16 * BUCKETS):
            records, height = unpack(column[run], layout), run.stop - run.start
            held = max(int(records.position.max(initial=0)) // (2 * BUCKETS), 1)
            mass, squares = (
                records.dense(name, height, 2 * held + 2)[:, 2:].reshape(height, held, 2, BUCKETS)
                for name in (layout.mass, "w2" if layout.mass == "w" else "people")
            )
            parts.append(kernel(mass, squares))
        return pl.concat(parts).to_struct()

    return row_by_row(packed, each_chunk, dtype)


def ratio(above: Numbers, below: Numbers, otherwise: Numbers = 0.0) -> Numbers:
    """Divide two arrays, with `otherwise` where the second is 0."""
    usable = below > 1e-300
    return np.where(usable, above / np.where(usable, below, 1), otherwise)


def auroc_design(packed: pl.Expr, layout: RecordLayout) -> pl.Expr:
    """A struct with an AUROC's design `effect`, its degrees of `freedom`, and its `influence`."""

    def kernel(mass: Numbers, squares: Numbers) -> pl.DataFrame:
        by_level = mass.sum(3)
        sizes = by_level.sum(1)
        shares = ratio(by_level, sizes[:, None])
        below = shares.cumsum(1) - shares / 2
        # DeLong's placements: the share of the other class that a patient in each bin outranks.
        placements = np.stack([1 - below[:, :, 1], below[:, :, 0]], 2)
        area = (shares[:, :, 1] * placements[:, :, 1]).sum(1)
        pull = ratio(placements - area[:, None, None], sizes[:, None])
        influence = np.einsum("glc,glcb->gb", pull, mass)
        if_independent = (pull**2 * squares.sum(3)).sum((1, 2))
        return design_from(influence, if_independent, mass.sum(1), squares.sum((1, 3)))

    return _on_levels(packed, layout, 64, kernel, AUROC_DESIGN)


def design_from(
    influence: Numbers, if_independent: Numbers, classes: Numbers, squares: Numbers
) -> pl.DataFrame:
    """The columns of `auroc_design`.

    Args:
        influence: Each bucket's influence, by group.
        if_independent: The sum of the squares of the rows' own influences.
        classes: The mass by group, class and bucket.
        squares: The sum of the squared weights, by group and class.
    """
    freedom = _freedom(classes)
    measured = (influence**2).sum(1) * (1 + 1 / freedom)
    # Where the bins show no spread, each patient's rows are taken to agree.
    effect = ratio(measured, if_independent * (if_independent > 1e-25), _visits(classes, squares))
    owner, bucket = np.nonzero(influence)
    packed = Records(owner, bucket, {"people": influence[owner, bucket]}).packed(len(effect))
    return pl.DataFrame({"effect": effect, "freedom": freedom, "influence": packed})


def _freedom(classes: Numbers) -> Numbers:
    """One less than the effective number of clusters in the class that has fewer; at least 1."""
    clusters = ratio(classes.sum(2) ** 2, (classes**2).sum(2))
    return np.maximum(clusters.min(1) - 1, 1)


def _visits(classes: Numbers, squares: Numbers) -> Numbers:
    """The design effect if all of a patient's rows agreed, in the class where that is larger."""
    return ratio(classes.var(2, ddof=1) * BUCKETS, squares, 1.0).max(1)


def residual_design(packed: pl.Expr, layout: RecordLayout) -> pl.Expr:
    """A struct with the design `effect` and the `freedom` of a test of a group's calibration.

    The effect is the larger of that on the sum of the bins' residuals, and that on each bin's own.
    """

    def kernel(mass: Numbers, squares: Numbers) -> pl.DataFrame:
        everybody = mass.sum(2)
        rate = ratio(mass[:, :, 1].sum(2), everybody.sum(2))[:, :, None]
        residual = mass[:, :, 1] - rate * everybody
        if_independent = (squares[:, :, 1] * (1 - rate) ** 2 + squares[:, :, 0] * rate**2).sum(
            (1, 2)
        )
        measured = np.maximum((residual.sum(1) ** 2).sum(1), (residual**2).sum((1, 2)))
        freedom, most = _freedom(mass.sum(1)), _visits(mass.sum(1), squares.sum((1, 3)))
        effect = ratio(measured * (1 + 1 / freedom), if_independent * (if_independent > 1e-9), most)
        return pl.DataFrame({"effect": effect, "freedom": freedom})

    return _on_levels(packed, layout, 64, kernel, _RESIDUAL_DESIGN)


def within_levels(first: pl.Expr, last: pl.Expr, layout: RecordLayout) -> pl.Expr:
    """The buckets of some coarse bins, as those of a counts table in which nobody is flagged."""

    def kernel(rows: pl.Series) -> pl.Series:
        column, low, high = rows.struct.unnest()
        parts = []
        for run in in_chunks(column):
            records, height = unpack(column[run], layout), run.stop - run.start
            line, inside = np.divmod(records.position, 2 * BUCKETS)
            ends = [end[run].to_numpy()[records.owner] for end in (low, high)]
            kept = np.flatnonzero((line > ends[0]) & (line <= ends[1] + 1))
            values: Mapping[str, Numbers] = {n: v[kept] for n, v in records.values.items()}
            chosen = Records(records.owner[kept], inside[kept] + 2 * BUCKETS, values)
            parts.append(chosen.merged(height).packed(height))
        return pl.concat(parts)

    return row_by_row(pl.struct(PACKED, low=first.fill_null(0), high=last.fill_null(-1)), kernel)
