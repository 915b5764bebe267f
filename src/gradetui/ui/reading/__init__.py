"""How an item is laid out for reading, searched and marked. It needs no running app."""
