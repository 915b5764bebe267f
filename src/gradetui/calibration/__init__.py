"""`calibrate`, `verify` and `spot-check`: certifying a judge, and keeping it honest."""
