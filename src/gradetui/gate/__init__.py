"""Whether a release may ship: pure functions, given the time."""
