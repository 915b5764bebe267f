"""`gate`, `approve` and `history`: whether a release may ship."""
