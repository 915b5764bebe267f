"""Exact checks, which need no certificate."""
