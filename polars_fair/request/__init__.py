"""Arguments to one frozen request, checked against the schema."""
