"""`demo` and `init`, and the example that they share."""
