"""The session file, and the only SQL."""
