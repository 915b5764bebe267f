"""The explore screen and its tabs."""
