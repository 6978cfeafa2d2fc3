"""The installed command. It is outside the package, so that it runs before Polars is imported."""

import atexit
import os
import signal
from types import FrameType

_BAD_INPUT = 2


def main() -> int:
    """Run the command. Ctrl-C ends it at once while it is still loading."""
    loading, code = True, 0

    @atexit.register
    def leave_after_an_error() -> None:
        # A plan that failed may still call Python from its threads, which would abort the
        # interpreter's shutdown, and change the exit code. This handler is the last to run.
        if code == _BAD_INPUT:
            os._exit(code)

    def interrupt(number: int, frame: FrameType | None) -> None:
        if loading:
            os._exit(128 + number)
        signal.default_int_handler(number, frame)

    # Polars adds its own handler to this one, so it cannot be put back afterwards.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    from polars_fair.cli.main import main as run

    loading = False
    code = run()
    return code
