"""`python -m polars_fair` is the `polars-fair` command."""

import sys

from polars_fair.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
