"""Whatever gives verdicts: language models, Python graders and exact checks."""
