"""`align`: revise a judge from the opened labels."""
