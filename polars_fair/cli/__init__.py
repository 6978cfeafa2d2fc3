"""The `polars-fair` command: arguments, terminal output and exit codes."""
