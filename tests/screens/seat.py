"""Sitting at the grading screen with no terminal, on a clock that the test moves."""

from types import SimpleNamespace
from unittest.mock import patch

from gradetui.errors import StoreError
from gradetui.store.connect import open_session
from gradetui.store.labels import label_events
from gradetui.store.rubrics import pick_rubric
from gradetui.tui.grading import first_page
from gradetui.tui.presses import Press, Presses


def text_of(rows):
    return "\n".join("".join(segment.text for segment in row) for row in rows)


def stored(name="s", rubric=None, current=True):
    with open_session(name) as session:
        return label_events(session, pick_rubric(session, rubric), current=current)


def labels(name="s", rubric=None):
    return [event.label for event in stored(name, rubric)]


class Seat:
    def __init__(self, grading, size=(80, 24)):
        self.grading, self.size, self.now = grading, size, 100.0
        self._presses = Presses()
        self.page = first_page(grading)
        self.act(lambda: None)

    def act(self, action):
        with patch("gradetui.tui.item_page.time", SimpleNamespace(perf_counter=lambda: self.now)):
            try:
                action()
            except StoreError as error:
                self.page.fail(error)
            self.page = self.page.successor
            self.text = text_of(self.page.draw(*self.size)) if self.page else ""
        self._presses.drawn_at = self.now + 0.002
        return self.text

    def _arrive(self, key):
        self._presses.arrive(Press(key, key if len(key) == 1 else "", self.now))

    def _deliver(self):
        while self._presses.waiting:
            self.act(lambda: self.page.press(self._presses.waiting.popleft()))
        return self.text

    def press(self, *keys, every=2.0):
        for key in keys:
            self.now += every
            self._arrive(key)
            self._deliver()
        return self.text

    def burst(self, *keys):
        """Keys that come in one read, as a paste does where the terminal does not mark it."""
        self.now += 2
        self._presses.drawn_at = 0
        for key in keys:
            self.now += 0.00005
            self._arrive(key)
        return self._deliver()

    def hold(self, key, seconds=3, delay=0.5, rate=30):
        self.press(key)
        self.press(key, every=delay)
        return self.press(*key * int((seconds - delay) * rate), every=1 / rate)

    def click(self, words):
        y, line = next(row for row in enumerate(self.text.splitlines()) if words in row[1])
        self.now += 2
        return self.act(lambda: self.page.point(line.index(words), y, self.now))
