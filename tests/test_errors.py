"""An error carries its facts, wherever it is raised."""

import ast
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest

import polars_fair
from polars_fair import InputError, InputWarning
from polars_fair.cli.commands import demo
from polars_fair.errors import for_command
from polars_fair.lazy.guards import recovered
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


@pytest.mark.parametrize("setting", [{"fmt_table_cell_list_len": 0}, {"fmt_str_lengths": 1}])
def test_no_display_setting_cuts_a_sentence(setting):
    with pytest.raises(InputError) as usual:
        run("eager", ROWS, y_true=pl.col("y") * 2)
    with pl.Config(**setting), pytest.raises(InputError) as caught:
        run("eager", ROWS, y_true=pl.col("y") * 2)
    assert str(caught.value) == str(usual.value)


def test_too_many_pairs_get_their_whole_sentence():
    rows = pl.DataFrame({"y": 1, "p": 1, "g": range(4_500)})
    with pytest.raises(InputError, match=r'10122750 pairs.*"White"} or versus="rest"\.$'):
        run("eager", rows, max_groups=5_000)


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        (lambda: polars_fair.compare(ROWS.to_pandas()), "DataFrame"),
        (lambda: run("eager", ROWS, sensitive=ROWS.to_pandas()["g"]), "Series"),
    ],
)
def test_a_wrong_type_is_named_with_its_library(call, kind):
    with pytest.raises(InputError, match=f"not a pandas {kind}"):
        call()


@pytest.mark.parametrize("method", ["independence", "sufficiency", "audit", "counts"])
def test_a_wrong_keyword_blames_the_method_that_was_called(method):
    with pytest.raises(TypeError, match=rf"^{method}\(\).*Did you mean 'weight'"):
        run("eager", ROWS, method, weights="p")
    with pytest.raises(TypeError, match=rf"^{method}\(\).*'sensitive'"):
        getattr(ROWS.fair, method)(y_true="y", y_pred="p")


def test_one_error_is_worded_for_python_and_for_the_command(way):
    with pytest.raises((InputError, pl.exceptions.PolarsError)) as caught:
        run(way, ROWS, y_pred=pl.col("p").shift())
    error = caught.value if isinstance(caught.value, InputError) else recovered(caught.value)
    python, command = str(error), for_command(error.wording)
    assert ('incomplete="drop"' in python, "--" in python) == (True, False)
    assert ("--incomplete drop" in command, "=" in command) == (True, False)
    assert "\ufdd0" not in str(caught.value)


def test_running_the_command_leaves_the_wording_of_another_thread_alone(call, monkeypatch):
    messages = []

    def in_python():
        with pytest.raises(InputError) as caught:
            run("eager", ROWS, confidence=95)
        messages.append(str(caught.value))
        return polars_fair.datasets.glaucoma(200)

    monkeypatch.setattr(demo, "glaucoma", lambda: ThreadPoolExecutor().submit(in_python).result())
    assert call("demo")[0] == 0
    assert messages[0].startswith("confidence=")
