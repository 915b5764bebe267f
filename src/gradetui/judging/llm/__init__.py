"""Language-model judges. A new provider is a module in `providers/`."""
