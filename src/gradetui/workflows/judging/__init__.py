"""`judge`: getting a judge's verdicts into a session."""
