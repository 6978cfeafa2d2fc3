"""Files in and out: extracts as people save them, and stored counts."""
