"""The process's streams and signals."""

import os
import shutil
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

from polars_fair.formats.text import printable

_QUIET_SECONDS = 1.0
_PIPED_WIDTH = 100


def width() -> int:
    """The terminal's columns, or `COLUMNS`."""
    return shutil.get_terminal_size((_PIPED_WIDTH, 0)).columns


def show(text: str, encoding: str | None = None) -> None:
    """Print on stdout. A character that the encoding lacks becomes a backslash escape."""
    if sys.stdout is None:
        raise BrokenPipeError
    data = memoryview(text.encode(encoding or sys.stdout.encoding, "backslashreplace"))
    try:
        while data:
            data = data[sys.stdout.buffer.write(data) :]
        sys.stdout.buffer.flush()
    except OSError:
        # On exit Python would try to flush the unwritten text again, and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def tell(message: str) -> None:
    """Print a line on stderr. A failure is ignored, so that it cannot change the exit code."""
    with suppress(OSError, ValueError, AttributeError):
        sys.stderr.write(printable(message) + "\n")
        sys.stderr.flush()


@contextmanager
def progress(doing: str) -> Iterator[None]:
    """Show a spinner and the time elapsed on a terminal. Polars reports no percentage done."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield
        return
    columns = (SpinnerColumn("line"), f"{doing}:", TimeElapsedColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task(doing, total=None)

    def start() -> None:
        bar.start()
        # rich hides the cursor, and it would stay hidden if the process were killed.
        bar.console.show_cursor()

    timer = threading.Timer(_QUIET_SECONDS, start)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        with suppress(OSError):
            bar.live.stop()


@contextmanager
def cleaning_up_on_kill() -> Iterator[None]:
    """Make SIGTERM and SIGHUP unwind the stack, so that temporary files are removed.

    Python runs a signal handler only after a Polars query returns, which delays the exit. So use
    this only around code that has temporary files.
    """
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # Under nohup, a hangup stays ignored.
    previous = {n: handler for n in numbers if (handler := signal.getsignal(n)) != signal.SIG_IGN}
    for number in previous:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
