"""Traces, logs and data sets, as other tools export them."""
