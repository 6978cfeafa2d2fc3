"""Pack what identifies a count into integer keys, and read it back.

One group-by per attribute scans the source once for each, or makes Polars cache all of it. One
group-by on every attribute at once has millions of groups. So attributes are counted a few at a
time. Each such *block* is one key column. An attribute's counts are a *margin* of its block's:
their sum over the block's other columns.

From its lowest bit, a key holds a row's state, a slot number, the strata and the block's columns. A
*slot* is one attribute under one family of states, one check, or one block of several attributes. A
margin's key is its block's key with the attribute's slot number, and with the other columns masked
out. A key that is too long for one integer continues in further integers, called *words*.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import prod

import polars as pl

from polars_fair.counting.codes import Code, unsigned
from polars_fair.counting.job import States
from polars_fair.lazy.arrays import Numbers
from polars_fair.lazy.expressions import lookup
from polars_fair.request.attributes import Attribute

_WIDEST_WORD = 128
# How many values to assume for a column whose type does not say. A poor guess costs only time.
_GUESSED_GROUPS, _GUESSED_STRATA = 10, 20


@dataclass(frozen=True)
class Budget:
    """The limits on one block.

    Attributes:
        keys: The most distinct keys that it may be expected to have.
        bits: The most bits in its key, unless a single attribute needs more.
    """

    keys: float
    bits: float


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
    """Some attributes, counted jointly under one family of states.

    Attributes:
        slot: The slot number in its keys. With only one attribute, it is that attribute's.
        first_slot: The slot of its first attribute. Those of the others follow.
        family: The number of the family.
        attributes: The numbers of the attributes.
        places: Where each column's code sits in the key, by the column's number.
    """

    slot: int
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
        self.state_bits = max(family.bits for family in families)
        next_shared_slot = self.first_check + checks
        slots = next_shared_slot + (self.first_check // 2 if budget else 0)
        self.tag = Place(0, 0, self.state_bits + (slots - 1).bit_length())
        self.strata_places = _place_after(self.tag, strata)
        self.blocks: list[Block] = []
        slot = 0
        for members in self._share_blocks(budget):
            for family in range(len(families)):
                block_slot = next_shared_slot if len(members) > 1 else slot
                self.blocks.append(Block(block_slot, slot, family, members, self._places(members)))
                slot, next_shared_slot = slot + len(members), max(next_shared_slot, block_slot + 1)
        self.slots = [(block, member) for block in self.blocks for member in block.attributes]
        places = [place for block in self.blocks for place in block.places.values()]
        self.words = [f"key{word}" for word in range(max(p.word for p in places) + 1)]
        self.dtype = unsigned(max(32, *(p.shift + p.bits for p in (*places, *self.strata_places))))

    def _places(self, members: Sequence[int]) -> dict[int, Place]:
        used = sorted({part for member in members for part in self.attributes[member].parts})
        after = self.strata_places[-1] if self.strata else self.tag
        return dict(zip(used, _place_after(after, [self.columns[c] for c in used]), strict=True))

    def _length(self, members: Sequence[int]) -> int:
        last = [*self._places(members).values()][-1]
        return last.word * _WIDEST_WORD + last.shift + last.bits

    def guessed(self, columns: Iterable[int]) -> int:
        """How many distinct keys a block of some columns may be expected to have."""
        strata = prod(code.levels or _GUESSED_STRATA for code in self.strata)
        states = max(len(family.values) for family in self.families)
        return strata * states * prod(self.columns[c].levels or _GUESSED_GROUPS for c in columns)

    def _share_blocks(self, budget: Budget | None) -> list[tuple[int, ...]]:
        """Put each attribute in the first block with room, without making keys any wider."""
        all_attributes = range(len(self.attributes))
        if budget is None:
            return [(member,) for member in all_attributes]
        longest = max(self._length([member]) for member in all_attributes)
        room = max(budget.bits, 64 if longest <= 64 else -(-longest // 128) * _WIDEST_WORD)
        blocks: list[tuple[list[int], set[int]]] = []
        # Intersections go first, so that the attributes that they are made of join their block for
        # free.
        for member in sorted(all_attributes, key=lambda index: -len(self.attributes[index].parts)):
            parts = set(self.attributes[member].parts)
            for members, used in sorted(blocks, key=lambda block: len(parts - block[1])):
                if parts <= used or (
                    self.guessed(used | parts) <= budget.keys
                    and self._length([*members, member]) <= room
                ):
                    members.append(member)
                    used |= parts
                    break
            else:
                blocks.append(([member], parts))
        return [tuple(members) for members, _ in blocks]

    @property
    def codes(self) -> dict[str, Code]:
        """The code of each stratum and attribute column, by its name in a plan."""
        return {
            **{f"stratum{index}": code for index, code in enumerate(self.strata)},
            **{f"column{index}": code for index, code in enumerate(self.columns)},
        }

    def coded(self) -> dict[str, pl.Expr]:
        """Each row's codes and states, which `key` refers to by these names."""
        return {
            **{name: code.encoded() for name, code in self.codes.items()},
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
        words[0].append((state + self.slot_key(block.slot), self.tag.bits))
        for value, _, place in self.fields(block):
            words[place.word].append((value, place.bits))
        return self._from_words([_joined(word)[0] if word else pl.lit(0) for word in words])

    def stateless_keys(self, block: Block, slot: int, codes: Mapping[str, Numbers]) -> Numbers:
        """Keys with a state of 0, as Python's integers, from arrays of codes that are those too."""
        places = {f"stratum{index}": place for index, place in enumerate(self.strata_places)}
        places |= {f"column{column}": place for column, place in block.places.items()}
        shifted = (
            code << places[n].word * _WIDEST_WORD + places[n].shift for n, code in codes.items()
        )
        return sum(shifted, self.slot_key(slot))

    def key_column(self, keys: Sequence[int]) -> pl.Series:
        """The column `key`, from some `stateless_keys`."""
        if len(self.words) == 1:
            return pl.Series("key", keys, self.dtype)
        words = (
            pl.Series(
                name, [key >> word * _WIDEST_WORD & 2**_WIDEST_WORD - 1 for key in keys], self.dtype
            )
            for word, name in enumerate(self.words)
        )
        return pl.DataFrame([*words]).to_struct("key")

    def keys(self) -> dict[str, pl.Expr]:
        """Each block's key, by the name of its column."""
        return {f"block{block.first_slot}": self.key(block) for block in self.blocks}

    def check_key(self, check: int) -> pl.Expr:
        """The key under which a check's faulty rows are counted."""
        first = pl.lit(self.slot_key(self.first_check + check))
        return self._from_words([first, *(pl.lit(0) for _ in self.words[1:])])

    def _from_words(self, words: list[pl.Expr]) -> pl.Expr:
        typed = [w.cast(self.dtype).alias(n) for w, n in zip(words, self.words, strict=True)]
        return typed[0] if len(typed) == 1 else pl.struct(typed)

    def split(self, plan: pl.LazyFrame) -> pl.LazyFrame:
        """Add a column for each word of `key`."""
        key = pl.col("key")
        return plan.with_columns(
            key.struct.unnest() if len(self.words) > 1 else key.alias(self.words[0])
        )

    def stacked(self, lists: pl.LazyFrame) -> pl.LazyFrame:
        """Turn columns of lists of counted keys into one row for each count above 0."""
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

    def margin(self, key: pl.Expr, slot: int) -> pl.Expr:
        """The key of one attribute, from that of its block."""
        words = [key.struct.field(name) for name in self.words] if len(self.words) > 1 else [key]
        words = [w & pl.lit(m, self.dtype) for w, m in zip(words, self._masks(slot), strict=True)]
        return self._from_words([words[0] + pl.lit(self.slot_key(slot), self.dtype), *words[1:]])

    def attribute_totals(self, plan: pl.LazyFrame) -> pl.LazyFrame:
        """Replace each row of a block's counts by one row for each of its attributes."""
        shared = {block.slot: block for block in self.blocks if len(block.attributes) > 1}
        if not shared:
            return plan
        slots = range(max(shared) + 1)
        first = lookup(
            [shared[s].first_slot if s in shared else s for s in slots], self.slot(), pl.UInt32
        )
        width = lookup(
            [len(shared[s].attributes) if s in shared else 1 for s in slots], self.slot(), pl.UInt32
        )
        masks, step = zip(*map(self._masks, slots), strict=True), pl.col("step")
        return (
            plan.with_columns(step=pl.int_ranges(first, first + width, dtype=pl.UInt32))
            .explode("step")
            .with_columns(
                pl.col(name) & lookup(word_masks, step, self.dtype)
                for name, word_masks in zip(self.words, masks, strict=True)
            )
            .with_columns(pl.col(self.words[0]) + step.cast(self.dtype) * self.slot_key(1))
        )

    def _masks(self, slot: int) -> list[int]:
        """For each word, the bits that a slot's key takes from its block's."""
        places = [Place(0, 0, self.state_bits), *self.strata_places]
        for block, member in self.slots[slot : slot + 1]:
            places += (block.places[column] for column in self.attributes[member].parts)
        return [sum(p.mask for p in places if p.word == word) for word in range(len(self.words))]

    def part(self, position: int) -> tuple[pl.Expr, pl.Expr]:
        """The column number and the code of one part of each row's attribute.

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


def _place_after(after: Place, codes: Sequence[Code]) -> list[Place]:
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
    low, high = (field.cast(dtype, wrap_numerical=True) for field in (low, high))
    return high * pl.lit(1 << low_bits, dtype) + low, low_bits + high_bits
