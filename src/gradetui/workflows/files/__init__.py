"""Bringing users' files into a session, and giving them back."""
