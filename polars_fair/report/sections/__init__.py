"""The sections that follow the findings."""
