"""`demo`, `init` and `schema`: what a new user starts from."""
