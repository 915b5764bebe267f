"""A lead's screen under Textual's Pilot. Each method returns what is then on screen."""

import asyncio
from contextlib import contextmanager
from pathlib import Path

from textual import events

from gradetui.ledger.sessions import open_recorded
from gradetui.review.review import Review
from gradetui.review.screens.review import ReviewScreen
from gradetui.review.screens.tab import ReviewState
from gradetui.review.triage import Triage
from gradetui.store.rubrics import pick_rubric
from gradetui.ui.app import GradetuiApp
from tests.labelling.screens.pictures import assert_snapshot

SNAPSHOTS = Path(__file__).with_name("snapshots")
HOSTILE = "[/b][@click=app.quit]x[/ \x1b[2J\u202e"
HOSTILE_SHOWN = "[/b][@click=app.quit]x[/ ␛[2J<U+202E>"


class Driver:
    def __init__(self, runner, pilot):
        self._runner, self.pilot, self.app = runner, pilot, pilot.app

    def _after(self, *actions):
        async def act():
            for action in actions:
                if asyncio.iscoroutine(result := action()):
                    await result
                await self._settle(0)
            await self.app.workers.wait_for_complete()
            return await self._text_at_rest()

        return self._runner.run(act())

    async def _text_at_rest(self):
        """A layout can take several frames, and a busy machine spreads them out."""
        self._text = None
        for _ in range(50):
            await self._settle(0.02)
            before, self._text = self._text, self._drawn()
            if self._text == before:
                break
        return self._text

    def _drawn(self):
        """Without a screenshot, which takes several times as long."""
        strips = [] if self.has_quit else self.app.screen._compositor.render_strips()
        return "".join(f"{strip.text.rstrip()}\n" for strip in strips).replace("\xa0", " ")

    async def _settle(self, seconds):
        if not self.has_quit:
            await self.pilot.pause(seconds)

    @property
    def has_quit(self):
        return self.app.return_code is not None

    def press(self, keys=""):
        return self._after(*(lambda key=key: self._send(key) for key in keys.split()))

    def type(self, text):
        """All at once, as a fast typist's keys arrive."""
        return self._after(lambda: [*map(self._send, text)])

    def _send(self, key):
        name = {
            "\r": "enter",
            " ": "space",
            "/": "slash",
            "?": "question_mark",
            "]": "right_square_bracket",
        }
        self.app.post_message(events.Key(name.get(key, key), key if len(key) == 1 else None))

    def click(self, words):
        y, row = next(row for row in enumerate(self._text.splitlines()) if words in row[1])
        return self._after(lambda: self.pilot.click(offset=(row.index(words), y)))

    def tabs(self):
        return self._text.splitlines()[1].split()

    def resize(self, width, height):
        return self._after(lambda: self.pilot.resize_terminal(width, height))

    def assert_snapshot(self, name):
        self.app.clear_notifications()
        self.press()
        width, height = self.app.size
        self._after(lambda: assert_snapshot(self.app, SNAPSHOTS / f"{name}-{width}x{height}.txt"))


@contextmanager
def driving(screen, size=(80, 24)):
    running = GradetuiApp(screen).run_test(size=size, notifications=True)
    with asyncio.Runner() as runner:
        driver = Driver(runner, runner.run(running.__aenter__()))
        try:
            driver.press()
            yield driver
        finally:
            runner.run(running.__aexit__(None, None, None))


@contextmanager
def open_review(name):
    with open_recorded(name) as session:
        yield Review(pick_rubric(session, None))


@contextmanager
def reviewing(size=(80, 24), criteria=None, **options):
    """Session `s`. With criteria, it starts at the failures."""
    with open_review("s") as review:
        state = ReviewState(review.session, review, review.pick(None))
        state.triage = criteria and Triage(review.session, criteria, **options)
        with driving(ReviewScreen(state), size) as driver:
            driver.state = state
            yield driver
