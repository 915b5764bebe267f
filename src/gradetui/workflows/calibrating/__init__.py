"""Certifying a judge, and checking that its certificate still holds."""
