"""`status` and the home screen: where things stand."""
