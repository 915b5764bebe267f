"""`gate` and `history`: gathering the evidence for a release decision."""
