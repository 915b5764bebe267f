"""Bindings for the lead's screens."""

from textual.binding import Binding


def key_binding(key: str, action: str, name: str, tooltip: str, *, show: bool = True) -> Binding:
    """Listed in the palette, and run before the next key is read.

    So whatever is typed straight after a key that opens a prompt goes into that prompt.
    """
    return Binding(key, action, name, show=show, priority=True, tooltip=tooltip)
