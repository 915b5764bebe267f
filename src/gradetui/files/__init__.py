"""`new`, `import` and `export`. A new file format is a module, and a line in `registry.py`."""
