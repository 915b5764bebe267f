"""Other tools' results files, read as tables."""
