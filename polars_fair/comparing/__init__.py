"""From counts to rates, pairs of groups and their gaps."""
