"""Labels and tidy tables for showing, shared by the plots, the report and the command."""
