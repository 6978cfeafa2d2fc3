"""From a log of scores and a table of events, to rows that each have an outcome."""
