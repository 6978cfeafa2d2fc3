"""Each command's result as people read it in a terminal, and the pieces that those share."""
