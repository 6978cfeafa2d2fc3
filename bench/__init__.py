"""Benchmarks and simulations. Run `make bench`, or `python -m bench --help`."""
