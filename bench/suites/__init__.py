"""One module for each table in the docs: `PAGE`, and `run(bench)`, which gives Markdown."""
