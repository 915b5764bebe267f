"""`run`: putting cases to the system under test."""
