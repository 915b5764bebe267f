"""`align`: revising a judge from the opened labels."""
