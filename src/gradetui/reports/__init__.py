"""Results laid out for a terminal, a page or a CI server."""
