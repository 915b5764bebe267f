"""Whether a judge is certified: pure functions, given the time."""
