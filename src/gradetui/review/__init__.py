"""`review` and `report`: what a lead reads about disagreements and failures."""
