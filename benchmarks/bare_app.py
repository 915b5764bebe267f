"""The least that a Textual app can be: one widget, whose text changes at each key."""

from textual.app import App
from textual.widgets import Static


class Bare(App):
    count = 0

    def compose(self):
        yield Static("ITEM 0")

    def on_key(self):
        self.count += 1
        self.query_one(Static).update(f"ITEM {self.count}")


if __name__ == "__main__":
    Bare().run()
