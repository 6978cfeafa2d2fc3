"""Seeded fuzzing: whatever the bytes, there is a result or a clear error."""

import csv
import io
import os
import random
import warnings

import pytest

from polars_fair import InputError, scan
from polars_fair.extracts.header import Layout
from polars_fair.extracts.structure import regular
from tests.extracts.forms import FORMS, save

ROUNDS = int(os.environ.get("POLARS_FAIR_EXAMPLES", "40"))
NOISE = [*(bytes([byte]) for byte in b',;\t|"\n\r .0x\x00\xe9\xff'), b"sep=", b"{", b"\r\n"]
TEXT_FORMS = [name for name, content in FORMS.items() if isinstance(content, str)]


def mutated(content, chance):
    data = bytearray(content if isinstance(content, bytes) else content.encode())
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(data) + 1)
        action = chance.random()
        if action < 0.1:
            del data[at:]
        else:
            data[at : at + chance.randint(0, 3)] = chance.choice(NOISE) * (action < 0.8)
    return bytes(data)


@pytest.mark.parametrize("seed", range(4))
def test_damaged_text_gives_a_result_or_an_error_that_names_the_file(tmp_path, seed):
    chance, outcomes = random.Random(seed), set()
    for _ in range(3 * ROUNDS):
        name = chance.choice([*TEXT_FORMS, "utf-16.txt", "gzipped.csv.gz", "book.xlsx"])
        path = save(tmp_path, "fuzzed", mutated(FORMS[name], chance))
        try:
            with warnings.catch_warnings(action="ignore"):
                outcomes.add(scan(path).collect().width > 0)
        except InputError as error:
            outcomes.add("refused" if "fuzzed" in str(error) else str(error))
    assert outcomes == {True, "refused"}


@pytest.mark.parametrize("seed", range(4))
def test_whatever_the_csv_module_writes_is_read_back(tmp_path, seed):
    chance = random.Random(seed)
    for _ in range(ROUNDS):
        width = chance.randint(2, 5)
        rows = [
            [
                "k" + "".join(chance.choices('ab é,;|\t"\n', k=chance.randint(0, 4))) + "z"
                for _ in range(width)
            ]
            for _ in range(chance.randint(1, 8))
        ]
        names, file = [f"name_{letter}" for letter in "abcde"[:width]], io.StringIO()
        writer = csv.writer(
            file,
            delimiter=chance.choice(",;\t|"),
            quoting=chance.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
            lineterminator=chance.choice(["\n", "\r\n"]),
        )
        writer.writerows([names, *rows])
        content = file.getvalue().encode(chance.choice(["utf-8", "utf-16", "cp1252"]))
        with warnings.catch_warnings(action="ignore"):
            frame = scan(save(tmp_path, "x", content)).collect()
        assert [frame.columns, *map(list, frame.rows())] == [names, *rows], content


def test_text_passes_as_regular_only_if_the_csv_module_agrees():
    chance, passed = random.Random(0), 0
    layout = Layout(",", 0, ("a", "b", "c"), 3, last_filled=True)
    whole = 'a,"b,""c""\nd",\r\n"",x y,é\n' * 7
    for _ in range(50 * ROUNDS):
        block = mutated(whole, chance)
        if found := regular(block, layout):
            passed += 1
            text = block[: found.end].decode()
            rows = list(csv.reader(io.StringIO(text, newline=""), strict=True))
            assert all(len(row) == 3 and "".join(row).strip(" \t") for row in rows), block
            assert found.lines == text.count("\n")
            assert found.padded or all(c == c.strip(" \t") for row in rows for c in row), block
    assert passed > ROUNDS
