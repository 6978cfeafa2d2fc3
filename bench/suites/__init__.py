"""One module for each block of docs/measurements.md. Its `run(bench)` gives the Markdown."""
