"""Getting labels from people: grading, queues and packs."""
