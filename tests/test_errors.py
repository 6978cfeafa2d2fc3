"""An error carries its facts, wherever it is raised."""

import ast
import pickle
from pathlib import Path

import polars as pl
import pytest

import polars_fair
from polars_fair import InputError, InputWarning
from polars_fair.plans import recovered
from tests.frames import run

ROWS = pl.DataFrame({"y": [1, 0, 1, 0], "p": [1, 1, 0, 0], "g": ["a", "a", "b", "c"]})


def facts(error):
    return error.column, error.argument, error.rows


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"y_true": "died"}, ("died", "y_true", None)),
        ({"sensitive": "race"}, ("race", "sensitive", None)),
        ({"weight": "g"}, ("g", "weight", None)),
        ({"confidence": 95}, (None, "confidence", None)),
        ({"metrics": "parity"}, (None, "metrics", None)),
        ({"y_true": pl.col("y") * 2}, ("y", "y_true", 2)),
        ({"y_pred": pl.col("p").shift()}, ("p", "y_pred", 1)),
        ({"weight": pl.col("y") - 5}, ("y", "weight", 4)),
        ({"max_groups": 2}, ("g", "max_groups", None)),
        ({"versus": {"g": "z"}}, (None, "versus", None)),
    ],
)
def test_an_error_names_its_column_argument_and_rows(way, options, expected):
    with pytest.raises((InputError, pl.exceptions.PolarsError)) as caught:
        run(way, ROWS, **options)
    error = caught.value if isinstance(caught.value, InputError) else recovered(caught.value)
    assert facts(error) == expected
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), facts(copy)) == (str(error), expected)


@pytest.mark.parametrize("name", ["a b&c=d", "x] [rows=9&]", "é\n%20", 'say "no"'])
def test_any_column_name_survives_the_plan(name):
    with pytest.raises(InputError) as caught:
        run("eager", ROWS.with_columns(pl.lit(7).alias(name)), y_true=name)
    assert facts(caught.value) == (name, "y_true", 4)


def test_a_warning_is_an_input_warning_that_blames_the_caller():
    with pytest.warns(InputWarning) as caught:
        run("eager", ROWS, "counts").fair.pool_small()
    assert [warning.filename for warning in caught] == [__file__]
    assert issubclass(InputWarning, UserWarning)


def test_one_function_gives_every_warning():
    sources = Path(polars_fair.__file__).parent.rglob("*.py")
    calling = {
        path.name
        for path in sources
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "warnings.warn"
    }
    assert calling == {"errors.py"}
