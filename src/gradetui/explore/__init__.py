"""`explore`: reading outputs before there is a rubric, and making one from what went wrong."""
