"""Search the combinations of attributes for patients whom a model serves worst."""
