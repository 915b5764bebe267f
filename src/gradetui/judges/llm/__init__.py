"""Language-model judges."""
