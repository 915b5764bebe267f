"""Telling a deliberate key press from a held key, a paste or a typed sentence.

Terminals send no key release. A held key sends one press, a second after about half a second, and
then some thirty a second. Likewise only its next letters tell `fails` from `f`. Waiting would
slow every label, so a key counts at once, and is taken back if what follows shows it was not meant.
"""

from dataclasses import dataclass, field

from gradetui.ui.keyboard import latin_key

SEEN_AFTER = 0.2  # seconds that an item must have been on screen before it can be answered
SEEN_AFTER_SAME_KEY = 0.5  # the usual delay before a held key repeats
SHORTEST_SENTENCE = 3  # keys. An answer and one stray letter are a slip of the finger.
_LONGEST_REPEAT_DELAY = 1.2
_REPEAT_GAP = 0.12
_STALLED_REPEAT_GAP = 0.3  # a hold that is under way survives a slow connection
_PASTE_GAP = 0.025  # no run of keys this fast is typed by hand
_TYPING_GAP = 0.45
_SLOW_TYPING_GAP = 1.0
_ACTING_LETTERS = frozenset("pfsunqy")
# Each letter is a command, but nobody gives the second so soon after the first.
_WORD_STARTS = ("pe", "fe", "se", "ye", "un", "us")
_READING_LETTERS = frozenset("bejkmxzrl")


@dataclass(eq=False)
class KeyPress:
    key: str
    character: str  # empty unless it can be printed
    time: float
    repeats: int = 0  # presses of the same key before it, at the speed of a hold
    may_be_first_repeat: bool = False
    was_repeat: bool = False  # as the keys after it showed
    burst: list["KeyPress"] = field(default_factory=list)  # those that came with it, and itself

    @property
    def command(self) -> str:
        """The key as bindings name it. Caps Lock and the keyboard's layout make no difference."""
        if not self.character.isalpha():
            return self.key
        return latin_key(self.character) or self.character.lower()

    @property
    def is_stray(self) -> bool:
        """Whether it is a letter that means nothing on a grading screen."""
        is_letter = len(self.command) == 1 and self.command.isalpha()
        return is_letter and self.command not in _ACTING_LETTERS | _READING_LETTERS

    @property
    def is_pasted(self) -> bool:
        """A busy machine bunches keys too, so a few that make sense together are no paste."""
        start = self.burst[:50]
        acting = sum(press.command in _ACTING_LETTERS for press in start)
        is_text = acting >= 3 or any(press.is_stray for press in start)
        return len(start) >= 3 and is_text and len({press.key for press in start}) > 1


class KeyHistory:
    def __init__(self) -> None:
        self._last = self._first_repeat = KeyPress("", "", float("-inf"))
        self._typed: list[KeyPress] = []
        self._is_typing = False

    def arrive(self, press: KeyPress) -> None:
        """Note a key as soon as it is read, so that each is judged with those behind it."""
        last, gap = self._last, press.time - self._last.time
        press.burst = last.burst if gap < _PASTE_GAP else []
        press.burst.append(press)
        is_same = press.key == last.key
        if is_same and gap < (_STALLED_REPEAT_GAP if last.repeats > 2 else _REPEAT_GAP):
            press.repeats = last.repeats + 1
            self._first_repeat.was_repeat = self._first_repeat.may_be_first_repeat
        else:
            press.may_be_first_repeat = is_same and gap < _LONGEST_REPEAT_DELAY
            self._first_repeat = press
        self._last = press

    def typing(self, press: KeyPress) -> list[KeyPress]:
        """The start of a sentence that this key belongs to, or nothing if it is a command."""
        if not press.character:
            self.forget_typing()
            return []
        last = self._typed[-1] if self._typed else None
        gap = press.time - last.time if last else float("inf")
        goes_on = self._is_typing and gap < _SLOW_TYPING_GAP
        begins_word = last is not None and last.command + press.command in _WORD_STARTS
        self._is_typing = press.is_stray or goes_on or (begins_word and gap < _TYPING_GAP)
        is_lone_answer = len(self._typed) == 1 and press.character == " " and not goes_on
        if is_lone_answer or gap >= (_SLOW_TYPING_GAP if self._is_typing else _TYPING_GAP):
            self._typed = []
        if len(self._typed) == 2 and last:
            pause = last.time - self._typed[0].time
            if pause >= max(_TYPING_GAP, 2 * gap) and not self._typed[0].is_stray:
                del self._typed[0]  # a command, and then a sentence at a quicker pace
        self._typed.append(press)
        return self._typed if self._is_typing else []

    def forget_typing(self) -> None:
        self._typed, self._is_typing = [], False
