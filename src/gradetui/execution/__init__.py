"""Threads, worker processes, and the system under test."""
