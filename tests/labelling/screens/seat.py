"""The grading screens under Textual's Pilot, on a clock that the test moves."""

import asyncio
from contextlib import contextmanager
from unittest.mock import patch

from textual import events

from gradetui.labelling.screens import GradingApp
from gradetui.labelling.screens.keys import LOOK_AHEAD
from gradetui.store.connect import open_session
from gradetui.store.rubrics import pick_rubric
from tests.support import label_events

_KEY_NAMES = {
    " ": "space",
    "/": "slash",
    "?": "question_mark",
    "]": "right_square_bracket",
    "[": "left_square_bracket",
}


def stored(name="s", rubric=None, current=True):
    with open_session(name) as session:
        return label_events(pick_rubric(session, rubric), current=current)


def labels(name="s", rubric=None):
    return [event.label for event in stored(name, rubric)]


class Seat:
    """Each method acts, waits until the app is idle, and returns what is on screen."""

    def __init__(self, grading, size=(80, 24)):
        self.grading, self.now = grading, 100.0
        self.app = GradingApp(grading)
        self._runner = asyncio.Runner()
        self._running = self.app.run_test(size=size)
        with self._clock():
            self.pilot = self._runner.run(self._running.__aenter__())
        self.act(lambda: None)

    def close(self):
        if self._running:
            running, self._running = self._running, None
            with self._runner, self._clock():
                self._runner.run(running.__aexit__(None, None, None))

    @contextmanager
    def _clock(self):
        waits = patch.dict(LOOK_AHEAD, dict.fromkeys(LOOK_AHEAD, 0.001))
        with patch("gradetui.ui.clock.now", lambda: self.now), waits:
            yield

    @property
    def screen(self):
        return self.app.screen

    @property
    def has_quit(self):
        return self.app.return_code is not None

    def act(self, action, settle=0.02, look=True):
        async def act():
            if asyncio.iscoroutine(result := action()):
                await result
            await asyncio.sleep(settle)
            for _ in range(2):
                if not self.has_quit:
                    await self.pilot.pause(0)
            return "" if self.has_quit or not look else self._drawn()

        with self._clock():
            self.text = self._runner.run(act())
        return self.text

    def _drawn(self):
        """Without a screenshot, which takes several times as long."""
        strips = self.screen._compositor.render_strips()
        return "".join(f"{strip.text.rstrip()}\n" for strip in strips).replace("\xa0", " ")

    def idle(self):
        """Let the screen do what it leaves until the reviewer is reading."""
        return self.act(lambda: None, settle=0.1)

    def _send(self, key, after):
        self.now += after
        event = events.Key(_KEY_NAMES.get(key, key), key if len(key) == 1 else None)
        event.time = self.now
        self.app.post_message(event)

    def press(self, *keys, every=2.0):
        for number, key in enumerate(keys, start=1):
            self.act(lambda key=key: self._send(key, every), look=number == len(keys))
        return self.text

    def type(self, *keys, every=0.1):
        """Keys that are all waiting by the time a busy app looks."""
        self.now += 2
        return self.act(lambda: [self._send(key, every) for key in keys])

    def burst(self, *keys):
        """Keys that come in one read, as a paste does where the terminal does not mark it."""
        return self.type(*keys, every=0.00005)

    def hold(self, key, repeats=30, delay=0.5, rate=30):
        self.press(key)
        self.press(key, every=delay)
        return self.act(lambda: [self._send(key, 1 / rate) for _ in range(repeats - 1)])

    def place_of(self, words):
        y, line = next(row for row in enumerate(self.text.splitlines()) if words in row[1])
        return line.index(words), y

    def click(self, words, times=1):
        self.now += 2

        def simulate_key(key):
            self._send(key, 0)

        with patch.object(self.app, "simulate_key", simulate_key):
            return self.act(lambda: self.pilot.click(offset=self.place_of(words), times=times))
