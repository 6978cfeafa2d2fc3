"""Whether a gap has changed, period after period."""
