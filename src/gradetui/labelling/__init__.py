"""Getting labels from people: queues, the grading screen and packs."""
