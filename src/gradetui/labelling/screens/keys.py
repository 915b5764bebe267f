"""Telling a command from a held key, a paste or a typed sentence. page.js has the same for typing.

Terminals send no key release, and only its next letters tell `fails` from `f`. Waiting would slow
every label, so a key counts at once, and is taken back if what follows shows it was not meant:

- A hold is one press, a second after about half a second, and then some thirty a second.
  The third shows that the second was a repeat.
- A paste is a burst of keys, faster than any hand, that make no sense as commands.
- Typing starts at a character that is no command, or at two commands that begin a word. It goes
  on until a pause. The commands just before it were its first letters.
- `n` opens a note at once, and is put back into it if it was the first letter of `not so`.
- `l` and `q` leave the screen, so they alone wait to see whether a word follows.
"""

from dataclasses import dataclass, field
from math import inf

from gradetui.ui.keyboard import latin_key

SHORTEST_SENTENCE = 3  # keys. An answer and one stray letter are a slip of the finger.
# All times are in seconds. A gap is from one key to the next.
SEEN_AFTER = 0.2  # how long an item must have been on screen before it can be answered
SEEN_AFTER_SAME_KEY = 0.5  # the usual delay before a held key repeats
_LONGEST_REPEAT_DELAY = 1.2
_REPEAT_GAP = 0.12
_STALLED_REPEAT_GAP = 0.3  # a hold that is under way survives a slow connection
_PASTE_GAP = 0.025
_WORD_GAP = 0.45  # between the letters of a word
_SENTENCE_GAP = 1.0  # once it is plain that someone is typing
_ROLLING_GAP = 0.25  # too short to have waited for a note to open

_ACTING_LETTERS = {*"pfsunqy"}
_READING_KEYS = {*"bejkmxzrl", "space", "slash", "question_mark"}
_COMMANDS = _ACTING_LETTERS | _READING_KEYS | {"left_square_bracket", "right_square_bracket"}
_LEAVING = ("l", "q")
# Each letter is a command, but nobody gives the second so soon after the first.
_WORD_STARTS = ("pe", "fe", "se", "ye", "un", "us", "en", "kn", "el")
_AFTER_N = {*"aeiou/"}  # what follows an n that begins a word, or `n/a`
# For u and n it is just long enough to read the next key of a paste.
LOOK_AHEAD = {"u": 0.004, "n": 0.004} | dict.fromkeys(_LEAVING, _WORD_GAP)


@dataclass(eq=False)
class KeyPress:
    key: str
    character: str  # empty unless it can be printed
    time: float
    # KeyHistory fills in the rest.
    repeats: int = 0  # presses of the same key before it, at the speed of a hold
    may_be_first_repeat: bool = False
    withdraws: list["KeyPress"] = field(default_factory=list)  # the first repeat of its hold
    burst: list["KeyPress"] = field(default_factory=list)  # those that came with it, and itself
    begins_word: bool = False  # as the key after it showed

    @property
    def command(self) -> str:
        """The key as bindings name it. Caps Lock and the keyboard's layout make no difference."""
        if not self.character.isalpha():
            return self.key
        return latin_key(self.character) or self.character.lower()

    @property
    def is_stray(self) -> bool:
        """Whether it is a character that means nothing on a grading screen."""
        return bool(self.character) and self.command not in _COMMANDS

    @property
    def look_ahead(self) -> float:
        """How long to wait for the next key. Waits would pile up in a hold or a paste."""
        return 0 if self.repeats or len(self.burst) > 1 else LOOK_AHEAD.get(self.command, 0)

    @property
    def is_called_off(self) -> bool:
        """Whether it would leave the screen, but the rest of a word came while it waited."""
        return self.begins_word and self.command in _LEAVING

    @property
    def is_pasted(self) -> bool:
        """A busy machine bunches keys too, so a few that make sense together are no paste."""
        start = self.burst[:50]
        acting = sum(press.command in _ACTING_LETTERS for press in start)
        is_text = acting >= 3 or any(press.is_stray for press in start)
        return len(start) >= 3 and is_text and len({press.key for press in start}) > 1


class KeyHistory:
    """Give it each key as soon as that is read, so that keys still waiting are judged by it."""

    def __init__(self) -> None:
        self._last = KeyPress("", "", -inf)

    def arrive(self, press: KeyPress) -> None:
        last, self._last = self._last, press
        gap = press.time - last.time
        press.burst = last.burst if gap < _PASTE_GAP else []
        press.burst.append(press)
        if press.key != last.key:
            is_word = last.command in _LEAVING or last.command + press.command in _WORD_STARTS
            last.begins_word = is_word and bool(press.character) and gap < _WORD_GAP
        elif gap < (_STALLED_REPEAT_GAP if last.repeats > 2 else _REPEAT_GAP):
            press.repeats = last.repeats + 1
            press.withdraws = [last] if last.may_be_first_repeat else []
        else:
            press.may_be_first_repeat = gap < _LONGEST_REPEAT_DELAY


class TypingDetector:
    """Give it each key in turn: to `first_letter` while a prompt is open, else to `sentence`."""

    def __init__(self) -> None:
        self._run: list[KeyPress] = []  # the characters since the last pause
        self._is_typing = False
        self._note_start: list[KeyPress] = []  # the n that opened a note, and the keys after it

    def sentence(self, press: KeyPress) -> list[KeyPress]:
        """The keys of the sentence that ends with this one, or none if it is a command."""
        self._note_start = []
        if not press.character:
            self.forget()
            return []
        run = self._run
        gap = press.time - run[-1].time if run else inf
        goes_on = self._is_typing and gap < _SENTENCE_GAP
        self._is_typing = press.is_stray or goes_on or bool(run and run[-1].begins_word)
        is_command_then_space = len(run) == 1 and press.character == " " and not goes_on
        if is_command_then_space or gap >= (_SENTENCE_GAP if self._is_typing else _WORD_GAP):
            run = []
        elif len(run) == 2 and not run[0].is_stray and not _at_one_pace([*run, press], _WORD_GAP):
            run = run[1:]  # a command, and then a sentence at a quicker pace
        self._run = [*run, press]
        if press.command == "n" and not self._is_typing:
            self._note_start = [press]
        return self._run if self._is_typing else []

    def first_letter(self, press: KeyPress) -> str:
        """The n that opened the note, if this key and the one before show that it began a word."""
        self.forget()
        if self._note_start:
            self._note_start.append(press)
        if len(self._note_start) != 3 or not _at_one_pace(self._note_start, _ROLLING_GAP):
            return ""
        n, second, _ = self._note_start
        letter = second.character.lower() if n.character.isupper() else second.character
        return n.character if letter in _AFTER_N or not letter.isascii() else ""

    def forget(self) -> None:
        self._run, self._is_typing = [], False


def _at_one_pace(presses: list[KeyPress], short_gap: float) -> bool:
    """Whether, of three keys, the first gap was short or else less than twice the second."""
    first, second, third = presses
    pause, gap = second.time - first.time, third.time - second.time
    return pause < min(max(short_gap, 2 * gap), _SENTENCE_GAP)
