"""What is timed. Each module imports only what its own environment has."""
