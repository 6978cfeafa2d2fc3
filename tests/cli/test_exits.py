"""Exit codes, and what is left behind when the command cannot finish."""

import os
import pty
import resource
import signal
import sys
import time

import polars as pl
import pytest

from polars_fair.cli import process
from polars_fair.cli.commands import check
from tests.extracts.forms import CLEAN, save

FLAGS = ["--y-true", "y", "--y-pred", "p", "--sensitive", "g"]
# Both groups have half flagged. Only a has a positive outcome, and b has the lower accuracy.
ROWS = "y,p,g\n1,1,a\n0,0,a\n0,1,b\n0,0,b\n"


@pytest.fixture(autouse=True)
def _rows(tmp_path):
    save(tmp_path, "x.csv", ROWS)


def left(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.name != "x.csv"}


@pytest.mark.parametrize(
    ("flags", "code", "summary"),
    [
        ("independence=0.1", 3, "NOT DECIDED: 1 inconclusive."),
        ("independence=0.1 --allow inconclusive", 0, "PASSED: 1 inconclusive."),
        ("independence=0.1 --confidence none", 0, "PASSED: 1 pass."),
        ("0.1 --confidence none", 1, "FAILED: 2 fail, 1 undefined, 1 pass."),
        ("0.1 --confidence none --allow inconclusive undefined", 1, "FAILED"),
        ("equalized_odds=0.9 --allow undefined", 3, "NOT DECIDED: 1 undefined."),
    ],
)
def test_the_verdict_is_the_exit_code(run, flags, code, summary):
    result = run("check", "x.csv", *FLAGS, "--tolerance", *flags.split())
    assert result[0] == code
    assert summary in result[1].splitlines()[-1]


def test_a_failed_check_still_writes_its_table(run, tmp_path):
    code, out, err = run(
        "check", "x.csv", *FLAGS, "--tolerance", 0.1, "--confidence", "none", "-o", "out.csv"
    )
    assert (code, out, err) == (1, "", "FAILED: 2 fail, 1 undefined, 1 pass.\n")
    assert pl.read_csv(tmp_path / "out.csv")["verdict"].to_list().count("fail") == 2


def test_a_failure_in_the_last_of_many_months_is_listed_and_named(run, tmp_path):
    quiet = [f"{y},{y},{g},{month}" for month in range(1, 1_101) for g in "ab" for y in (0, 1)]
    failing = ["1,1,a,1101", "1,0,b,1101"] * 100
    save(tmp_path, "x.csv", "\n".join(["y,p,g,month", *quiet, *failing]))
    words = ("check", "x.csv", *FLAGS, "--by", "month", "--max-strata", 2_000)
    code, out, _ = run(*words, "--tolerance", "independence=0.1")
    assert code == 1
    assert "FAIL " in out.split("(month 1101)")[1]
    assert "month 1101" in out.splitlines()[-2]
    code, _, err = run(*words, "--tolerance", "independence=0.1", "-o", "out.csv")
    assert (code, err.count("month"), "month 1101" in err) == (1, 1, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("inspect", "'inspect'"),
        ("audit x.csv", "need --y-true and --sensitive"),
        ("audit FLAGS x.csv", "right after the command"),
        ("audit x.csv --counts x.csv", "Name either"),
        ("audit --counts x.csv --y-true y", "--y-true cannot apply to --counts"),
        ("audit --counts x.csv", "not a counts table"),
        ("check x.csv FLAGS", "--tolerance is needed, or else --at-least"),
        ("check x.csv FLAGS --tolerance 10%", "takes numbers"),
        ("check x.csv FLAGS --tolerance nan", "number from 0 to below 1"),
        ("check no.csv FLAGS --tolerance odds=1", "There is no metric 'odds'"),
        ("audit no.csv FLAGS --threshold 1", "--threshold applies to a score"),
        ("audit x.csv FLAGS --labels 1=maybe", "true, false or missing"),
        ("audit x.csv FLAGS --versus White", "write race=White"),
        ("audit x.csv FLAGS --versus g=c", "the groups of 'g' are 'a', 'b'"),
        ("audit x.csv FLAGS --encoding klingon", "There is no encoding"),
        ("audit x.csv FLAGS --min-count 0", "--min-count must be"),
        ("audit x.csv FLAGS --output out.xlsx", ".csv, .json or .parquet"),
        ("audit x.csv FLAGS --output no/out.csv", "folder does not exist"),
        ("report x.csv FLAGS --output out.csv", ".html"),
    ],
)
def test_bad_usage_gets_one_line_and_exit_2(call, words, message):
    code, out, err = call(*words.replace("FLAGS", " ".join(FLAGS)).split())
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err


@pytest.mark.parametrize("error", [RuntimeError, pl.exceptions.PanicException, MemoryError])
def test_a_bug_does_not_look_like_a_failed_check_or_quote_a_cell(call, monkeypatch, error):
    def broken(*_, **__):
        raise error("SECRET")

    monkeypatch.setattr(check, "checked", broken)
    code, _, err = call("check", "x.csv", *FLAGS, "--tolerance", 0.1)
    assert code == 2
    assert f"Unexpected {error.__name__} at check.py" in err
    assert "SECRET" not in err


def test_a_missing_extra_says_what_to_install(call, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastexcel", None)
    save(tmp_path, "x.xlsx", b"PK\x03\x04")
    code, _, err = call("audit", "x.xlsx", *FLAGS)
    assert (code, "pip install 'polars-fair[excel]'" in err) == (2, True)


@pytest.mark.parametrize("source", ["x.csv", "*.csv", ".", "link", "-"])
def test_an_input_is_never_overwritten(start, tmp_path, source):
    os.link(tmp_path / "x.csv", tmp_path / "link")
    with (tmp_path / "x.csv").open() as file:
        running = start("counts", source, *FLAGS, "--output", "./x.csv", stdin=file)
        assert b"is one of the inputs" in running.communicate()[1]
    assert (running.returncode, (tmp_path / "x.csv").read_text()) == (2, ROWS)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_disk_that_fills_leaves_the_old_output(run, tmp_path, name):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))

    save(tmp_path, name, "old")
    code, _, err = run("audit", "x.csv", *FLAGS, "--output", name, preexec_fn=limit)
    assert (code, left(tmp_path)) == (2, {name: "old"})
    assert f"Cannot write {name!r}" in err


def test_a_closed_pipe_is_quiet_and_is_not_a_failed_check(run):
    reader, writer = os.pipe()
    os.close(reader)
    result = run("check", "x.csv", *FLAGS, "--tolerance", "independence=0.99", stdout=writer)
    os.close(writer)
    assert result == (141, "", "")


def as_in_a_terminal():
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def test_an_interrupt_while_polars_loads_gives_no_traceback(start, tmp_path, monkeypatch):
    slow = "import time\nprint('loading', flush=True)\ntime.sleep(60)\n"
    save(tmp_path, "slow/polars.py", slow)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "slow"))
    with start("--help", preexec_fn=as_in_a_terminal) as running:
        assert running.stdout.readline() == b"loading\n"
        running.send_signal(signal.SIGINT)
        assert (running.communicate(timeout=60)[1], running.returncode) == (b"", 130)


@pytest.mark.parametrize(
    ("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 129)]
)
def test_an_interrupted_run_leaves_nothing(start, tmp_path, number, code):
    with start("counts", "-", *FLAGS, "--output", "o.csv", preexec_fn=as_in_a_terminal) as running:
        # The write returns only once the command is reading.
        running.stdin.write(CLEAN.encode() * 5_000)
        running.stdin.flush()
        running.send_signal(number)
        _, err = running.communicate(timeout=60)
    assert (running.returncode, left(tmp_path)) == (code, {})
    assert b"Traceback" not in err


def test_progress_shows_on_a_terminal_and_is_erased(monkeypatch):
    monkeypatch.setattr(process, "_QUIET_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    screen, terminal = pty.openpty()
    with open(terminal, "w") as stderr, open(screen, "rb", buffering=0) as shown:
        monkeypatch.setattr(sys, "stderr", stderr)
        with process.progress("Counting"):
            seen = b""
            while b"Counting: " not in seen:
                seen += shown.read(100)
        while not seen.endswith(b"\x1b[1A\x1b[2K"):
            seen += shown.read(1_000)
    assert seen.rindex(b"\x1b[?25h") > seen.rindex(b"\x1b[?25l")


def test_progress_stays_out_of_logs(monkeypatch, capfd):
    monkeypatch.setattr(process, "_QUIET_SECONDS", 0)
    with process.progress("Counting"):
        time.sleep(0.05)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["--y-true", "coded"], "such as --labels 2=true 1=false."),
        (["--y-true", "gappy"], "Pass --incomplete drop to"),
        (["--y-true", "y", "--max-groups", 1], "more than --max-groups 1 groups"),
        (
            ["--y-true", "y", "--adjust", "holm"],
            "p-values, which need --confidence",
        ),
        (["--y-true", "by=a"], "column 'by=a'."),
    ],
)
def test_advice_is_spelled_as_flags_and_the_users_text_is_left_alone(call, tmp_path, words, advice):
    (tmp_path / "own.csv").write_text("y,coded,gappy,g\n1,2,1,a\n0,1,,b\n")
    code, _, err = call("audit", "own.csv", "--y-pred", "y", "--sensitive", "g", *words)
    assert (code, advice in err) == (2, True), err
