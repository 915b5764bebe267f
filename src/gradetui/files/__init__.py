"""`new`, `import` and `export`. A new file format is a reader, and a line in `registry.py`."""
