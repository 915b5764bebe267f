"""Files of rows: items, labels, verdicts and cases."""
