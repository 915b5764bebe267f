"""Telling a deliberate key press from a paste or a held key, by timing alone.

Terminals send no key release. A held key sends one press, a second after about half a second,
and then some thirty a second. Nothing tells that second press from a deliberate one until the
third arrives. Waiting for it would slow every label, so the second counts at once and is taken
back when the rest follow.
"""

from collections import deque
from dataclasses import dataclass

SAME_BURST = 0.008  # no two fingers are this close
PASTE_GAP = 0.025  # nor is a run of keys this fast typed by hand
REPEAT_GAP = 0.12
STALLED_REPEAT_GAP = 0.3  # a hold that is under way survives a slow connection
LONGEST_REPEAT_DELAY = 1.2


@dataclass(eq=False)
class Press:
    key: str
    character: str  # empty unless it can be printed
    time: float
    pasted: bool = False
    followed: bool = False  # more of the same paste comes after it
    run: int = 0  # keys before it at the speed of a paste
    repeats: int = 0  # presses of the same key before it at the speed of a hold
    may_be_first_repeat: bool = False
    disowned: bool = False  # later keys showed that nobody meant it

    @property
    def command(self) -> str:
        """Caps Lock makes no difference, but Ctrl, Alt and the like do."""
        if any(held in self.key for held in ("ctrl+", "alt+", "super+", "meta+")):
            return self.key
        return self.character.strip().lower() or self.key


class Presses:
    """Keys are noted as they are read, so each is judged with those already behind it."""

    def __init__(self) -> None:
        self.waiting: deque[Press] = deque()
        self.drawn_at = 0.0
        self._last = self._run_start = self._repeat_start = Press("", "", float("-inf"))

    def arrive(self, press: Press) -> None:
        last, gap = self._last, press.time - self._last.time
        if gap < PASTE_GAP:
            press.run = last.run + 1
            if press.run >= 2 or (gap < SAME_BURST and self.drawn_at < last.time):
                press.pasted = last.pasted = last.followed = last.disowned = True
            self._run_start.disowned |= press.run >= 3
        else:
            self._run_start = press
        same = press.key == last.key
        if same and gap < (STALLED_REPEAT_GAP if last.repeats > 2 else REPEAT_GAP):
            press.repeats = last.repeats + 1
            if press.repeats >= 2 and self._repeat_start.may_be_first_repeat:
                self._repeat_start.disowned = True
        else:
            press.may_be_first_repeat = same and gap < LONGEST_REPEAT_DELAY
            self._repeat_start = press
        self._last = press
        self.waiting.append(press)
