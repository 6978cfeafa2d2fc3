"""Working with lazy plans: running them, refusing bad data from them, and small expressions."""
