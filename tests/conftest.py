"""Run the installed command, in a folder of its own."""

import os
import subprocess
import sysconfig
from pathlib import Path

import pytest

COMMAND = str(Path(sysconfig.get_path("scripts")) / "polars-fair")


@pytest.fixture
def start(tmp_path):
    """Start the command, with pipes for its streams unless others are given."""

    def started(*words, columns=100, **options):
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        env = os.environ | {"COLUMNS": str(columns), "PYTHONUTF8": "1", "TMPDIR": str(tmp_path)}
        return subprocess.Popen(
            [COMMAND, *map(str, words)], cwd=tmp_path, env=env, **(streams | options)
        )

    return started


@pytest.fixture
def run(start):
    """Run the command to its end: its exit code, stdout and stderr."""

    def finished(*words, piped=b"", **options):
        with start(*words, **options) as process:
            out, err = process.communicate(piped, timeout=120)
        assert b"Traceback" not in err
        return process.returncode, (out or b"").decode(), err.decode()

    return finished


@pytest.fixture
def call(tmp_path, monkeypatch, capfd):
    """The same in this process, which is quicker where the process is not the point."""
    from polars_fair.cli.main import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    return lambda *words: (main([*map(str, words)]), *capfd.readouterr())
