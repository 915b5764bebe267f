"""What a lead reads and marks: disagreements, failures and the report."""
