"""The review screen. Each tab is a module."""
