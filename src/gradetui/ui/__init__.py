"""Terminal output, HTML pages, the Textual app, its widgets and themes."""
