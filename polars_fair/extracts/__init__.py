"""Patient rows in: extracts as people save them."""
