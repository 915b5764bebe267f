"""A module per job: load, decide, write, return a typed result. Nothing here prints."""
