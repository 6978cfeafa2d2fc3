"""Pack what identifies a count into integer keys, and read it back.

One group-by per attribute scans the source once for each, or makes Polars cache all of it. One
group-by on every attribute at once has millions of groups. So attributes are counted a few at a
time: each such *block* is one key column, and the counts of its attributes are its margins.

From its lowest bit, a key holds a row's state, a slot number, the strata and the block's columns.
A *slot* is one attribute under one family of states, or one check. A block carries the number of
its first slot; adding to that number and masking the other columns gives each margin's key. A key
too long for one integer continues in further *words*.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import polars as pl

from polars_fair.counting.codes import Code, unsigned
from polars_fair.counting.states import States
from polars_fair.plans import lookup
from polars_fair.request.attributes import Attribute

_WIDEST_WORD = 128
# Text strata are often many, and a poor guess costs more there than for an attribute.
_GUESSED_STRATA = 100


@dataclass(frozen=True)
class Budget:
    """How many distinct keys a block may have, if a column of unknown levels has `guess`."""

    keys: int
    guess: int


@dataclass(frozen=True)
class Place:
    """Where a code sits in a key."""

    word: int
    shift: int
    bits: int

    @property
    def mask(self) -> int:
        return ((1 << self.bits) - 1) << self.shift


@dataclass(frozen=True)
class Block:
    """Some attributes, counted jointly under one family of states."""

    first_slot: int
    family: int
    attributes: tuple[int, ...]
    places: dict[int, Place]


class Packing:
    """The blocks of one query, and the place of every code in their keys."""

    def __init__(
        self,
        strata: Sequence[Code],
        columns: Sequence[Code],
        attributes: Sequence[Attribute],
        families: Sequence[States],
        checks: int,
        budget: Budget | None,
    ) -> None:
        """Without a budget, each attribute has a block to itself."""
        self.strata, self.columns = strata, columns
        self.attributes, self.families = attributes, families
        self.first_check = len(attributes) * len(families)
        self.checks = checks
        self.state_bits = max(family.bits for family in families)
        self.tag = Place(0, 0, self.state_bits + (self.first_check + checks).bit_length())
        self.strata_places = _placed(self.tag, strata)
        self.blocks: list[Block] = []
        slot = 0
        for members in self._shared(budget):
            for family in range(len(families)):
                self.blocks.append(Block(slot, family, members, self._places(members)))
                slot += len(members)
        self.slots = [(block, member) for block in self.blocks for member in block.attributes]
        places = [place for block in self.blocks for place in block.places.values()]
        self.words = [f"key{word}" for word in range(max(p.word for p in places) + 1)]
        self.dtype = unsigned(max(32, *(p.shift + p.bits for p in (*places, *self.strata_places))))

    def _places(self, members: Sequence[int]) -> dict[int, Place]:
        used = sorted({part for member in members for part in self.attributes[member].parts})
        after = self.strata_places[-1] if self.strata else self.tag
        return dict(zip(used, _placed(after, [self.columns[c] for c in used]), strict=True))

    def _length(self, members: Sequence[int]) -> int:
        last = [*self._places(members).values()][-1]
        return last.word * _WIDEST_WORD + last.shift + last.bits

    def _shared(self, budget: Budget | None) -> list[tuple[int, ...]]:
        """Put each attribute in the first block with room, without making keys any wider."""
        everyone = range(len(self.attributes))
        if budget is None:
            return [(member,) for member in everyone]
        longest = max(self._length([member]) for member in everyone)
        room = 64 if longest <= 64 else -(-longest // _WIDEST_WORD) * _WIDEST_WORD
        base = prod(code.levels or _GUESSED_STRATA for code in self.strata)
        base *= max(len(family.values) for family in self.families)
        blocks: list[tuple[list[int], set[int]]] = []
        # Intersections go first, so that their own attributes ride along at no cost.
        for member in sorted(everyone, key=lambda index: -len(self.attributes[index].parts)):
            parts = set(self.attributes[member].parts)
            for members, used in sorted(blocks, key=lambda block: len(parts - block[1])):
                keys = base * prod(self.columns[c].levels or budget.guess for c in used | parts)
                if parts <= used or (
                    keys <= budget.keys and self._length([*members, member]) <= room
                ):
                    members.append(member)
                    used |= parts
                    break
            else:
                blocks.append(([member], parts))
        return [tuple(members) for members, _ in blocks]

    def coded(self) -> dict[str, pl.Expr]:
        """Each row's codes and states, which `key` refers to by these names."""
        return {
            **{f"stratum{index}": code.encoded() for index, code in enumerate(self.strata)},
            **{f"column{index}": code.encoded() for index, code in enumerate(self.columns)},
            **{f"state{index}": family.expr for index, family in enumerate(self.families)},
        }

    def fields(self, block: Block) -> list[tuple[pl.Expr, Code, Place]]:
        """The strata and columns of a block's key, from its lowest bit."""
        strata = enumerate(zip(self.strata, self.strata_places, strict=True))
        return [
            *((pl.col(f"stratum{index}"), code, place) for index, (code, place) in strata),
            *((pl.col(f"column{c}"), self.columns[c], p) for c, p in block.places.items()),
        ]

    def slot_key(self, slot: int) -> int:
        """The key that holds nothing but a slot number."""
        return slot << self.state_bits

    def key(self, block: Block) -> pl.Expr:
        """Each row's key in a block."""
        state = pl.col(f"state{block.family}").cast(unsigned(self.tag.bits))
        words: list[list[tuple[pl.Expr, int]]] = [[] for _ in self.words]
        words[0].append((state + self.slot_key(block.first_slot), self.tag.bits))
        for value, _, place in self.fields(block):
            words[place.word].append((value, place.bits))
        return self._whole([_joined(word)[0] if word else pl.lit(0) for word in words])

    def keys(self) -> dict[str, pl.Expr]:
        """Each block's key, under a name of its own."""
        return {f"block{block.first_slot}": self.key(block) for block in self.blocks}

    def check_key(self, check: int) -> pl.Expr:
        """The key under which a check's faulty rows are counted."""
        first = pl.lit(self.slot_key(self.first_check + check))
        return self._whole([first, *(pl.lit(0) for _ in self.words[1:])])

    def _whole(self, words: list[pl.Expr]) -> pl.Expr:
        typed = [w.cast(self.dtype).alias(n) for w, n in zip(words, self.words, strict=True)]
        return typed[0] if len(typed) == 1 else pl.struct(typed)

    def split(self, plan: pl.LazyFrame) -> pl.LazyFrame:
        """Turn the column `key` into one column for each word."""
        return plan.unnest("key") if len(self.words) > 1 else plan.rename({"key": self.words[0]})

    def stacked(self, lists: pl.LazyFrame) -> pl.LazyFrame:
        """One row for each count in columns that are lists of counts."""
        counts = lists.unpivot().select("value").explode("value").unnest("value")
        return self.split(counts.filter(pl.col("rows") > 0).cast({"rows": pl.Int64}))

    def read(self, place: Place) -> pl.Expr:
        """The code at a place."""
        word = pl.col(self.words[place.word]) & pl.lit(place.mask, self.dtype)
        return word // pl.lit(1 << place.shift, self.dtype) if place.shift else word

    def state(self) -> pl.Expr:
        """The state in a key."""
        return self.read(Place(0, 0, self.state_bits)).cast(pl.Int64)

    def slot(self) -> pl.Expr:
        """The slot number in a key."""
        return self.read(Place(0, self.state_bits, self.tag.bits - self.state_bits)).cast(pl.UInt32)

    def margins(self, plan: pl.LazyFrame) -> pl.LazyFrame:
        """Replace each row of a block's counts by one row for each of its attributes."""
        if len(self.slots) == len(self.blocks):
            return plan
        widths = [len(block.attributes) for block, _ in self.slots] + [1] * self.checks
        steps = pl.int_ranges(lookup(widths, self.slot(), pl.UInt32), dtype=pl.UInt32)
        step = pl.col("step").cast(self.dtype) * self.slot_key(1)
        kept = [
            [self.tag, *self.strata_places, *(block.places[c] for c in self.attributes[a].parts)]
            for block, a in self.slots
        ] + [[self.tag]] * self.checks
        masks = {
            name: [sum(p.mask for p in places if p.word == word) for places in kept]
            for word, name in enumerate(self.words)
        }
        return (
            plan.with_columns(step=steps)
            .explode("step")
            .with_columns(pl.col(self.words[0]) + step)
            .with_columns(pl.col(n) & lookup(m, self.slot(), self.dtype) for n, m in masks.items())
        )

    def part(self, position: int) -> tuple[pl.Expr, pl.Expr]:
        """For one part of each row's attribute: its column's number, and its code.

        Both are null for an attribute with fewer parts.
        """
        columns = [
            parts[position] if position < len(parts := self.attributes[member].parts) else None
            for _, member in self.slots
        ]
        places = [
            None if column is None else block.places[column]
            for column, (block, _) in zip(columns, self.slots, strict=True)
        ]
        slot = pl.col("slot")
        codes = []
        for word, name in enumerate(self.words):
            here = [p if p and p.word == word else None for p in places]
            mask = lookup([p and p.mask for p in here], slot, self.dtype)
            unit = lookup([p and 1 << p.shift for p in here], slot, self.dtype)
            codes.append((pl.col(name) & mask) // unit)
        return lookup(columns, slot, pl.UInt32), pl.coalesce(codes)


def _placed(after: Place, codes: Sequence[Code]) -> list[Place]:
    """Lay codes end to end, starting a new word where one does not fit."""
    places = []
    for code in codes:
        shift = after.shift + after.bits
        fits = shift + code.bits <= _WIDEST_WORD
        after = Place(after.word + (not fits), shift if fits else 0, code.bits)
        places.append(after)
    return places


def _joined(fields: Sequence[tuple[pl.Expr, int]]) -> tuple[pl.Expr, int]:
    """Concatenate bit fields by halves, so that most of the arithmetic is in narrow types."""
    if len(fields) == 1:
        return fields[0]
    low, low_bits = _joined(fields[: len(fields) // 2])
    high, high_bits = _joined(fields[len(fields) // 2 :])
    dtype = unsigned(low_bits + high_bits)
    return high.cast(dtype) * pl.lit(1 << low_bits, dtype) + low.cast(dtype), low_bits + high_bits
