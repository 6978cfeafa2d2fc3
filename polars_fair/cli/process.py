"""The process's streams and signals."""

import os
import shutil
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import cycle

from polars_fair.files.export import printable

_QUIET_SECONDS = 1.0
_TICK_SECONDS = 0.25
_PIPED_WIDTH = 100


def width() -> int:
    """The terminal's columns, or `COLUMNS`."""
    return shutil.get_terminal_size((_PIPED_WIDTH, 0)).columns


def show(text: str, encoding: str | None = None) -> None:
    """Print on stdout, spelling out any character that its encoding lacks."""
    if sys.stdout is None:
        raise BrokenPipeError
    data = memoryview(text.encode(encoding or sys.stdout.encoding, "backslashreplace"))
    try:
        while data:
            data = data[sys.stdout.buffer.write(data) :]
        sys.stdout.buffer.flush()
    except OSError:
        # Python would try the rest again as it exits, and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def tell(message: str) -> None:
    """Print a line on stderr. Failing to must not change the exit code."""
    with suppress(OSError, ValueError, AttributeError):
        sys.stderr.write(printable(message) + "\n")
        sys.stderr.flush()


@contextmanager
def progress(doing: str) -> Iterator[None]:
    """Show on a terminal that slow work goes on, and for how long. Polars reports no share done."""
    done, start = threading.Event(), time.monotonic()

    def animate() -> None:
        if done.wait(_QUIET_SECONDS):
            return
        with suppress(OSError):
            for mark in cycle("|/-\\"):
                line = f"{mark} {doing}: {time.monotonic() - start:.0f} s"[: width() - 1]
                print(f"\r{line}", end="", file=sys.stderr, flush=True)
                if done.wait(_TICK_SECONDS):
                    print(f"\r{' ' * len(line)}\r", end="", file=sys.stderr, flush=True)
                    return

    thread = threading.Thread(target=animate, daemon=True)
    if sys.stderr is not None and sys.stderr.isatty():
        thread.start()
    try:
        yield
    finally:
        done.set()
        if thread.is_alive():
            thread.join()


@contextmanager
def cleaning_up_on_kill() -> Iterator[None]:
    """Make a scheduler's SIGTERM unwind the stack, so that temporary files are removed.

    Python handles it only once a query returns, so this is kept to where such files exist.
    """
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
