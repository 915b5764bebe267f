"""Getting labels from people: sittings, queues and packs."""
