"""The installed command. It is outside the package, so that it runs before Polars is imported."""

import os
import signal
from types import FrameType


def main() -> int:
    """Run the command. Ctrl-C ends it at once while it is still loading."""
    loading = True

    def interrupt(number: int, frame: FrameType | None) -> None:
        if loading:
            os._exit(128 + number)
        signal.default_int_handler(number, frame)

    # Polars adds its own handler to this one, so it cannot be put back afterwards.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    from polars_fair.cli.main import main as run

    loading = False
    return run()
