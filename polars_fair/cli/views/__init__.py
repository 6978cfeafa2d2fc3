"""How each command's result is shown in a terminal, and the helpers that those views share."""
