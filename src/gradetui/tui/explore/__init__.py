"""The explore screen: reading outputs, tagging what went wrong, and making a rubric."""
