"""`judge`: getting verdicts from language models and Python graders."""
