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
_ROLLING_GAP = 0.25  # too short to have waited for a note to open
_ACTING_LETTERS = {*"pfsunqy"}
_READING_KEYS = {*"bejkmxzrl", "space", "slash", "question_mark"}
_BRACKETS = {"left_square_bracket", "right_square_bracket"}
# Each letter is a command, but nobody gives the second so soon after the first.
_WORD_STARTS = ("pe", "fe", "se", "ye", "un", "us", "en", "kn", "el")
_LEAVING = ("l", "q")  # the rest of a word would not reach the screen, so they wait for it
# Seconds to wait for what follows a key that cannot be taken back. A paste needs very few.
LOOK_AHEAD = {"u": 0.004, "n": 0.004} | dict.fromkeys(_LEAVING, _TYPING_GAP)


@dataclass(eq=False)
class KeyPress:
    key: str
    character: str  # empty unless it can be printed
    time: float
    repeats: int = 0  # presses of the same key before it, at the speed of a hold
    may_be_first_repeat: bool = False
    begins_word: bool = False  # as the key after it showed
    withdraws: list["KeyPress"] = field(default_factory=list)  # the first repeat of its hold
    burst: list["KeyPress"] = field(default_factory=list)  # those that came with it, and itself

    @property
    def command(self) -> str:
        """The key as bindings name it. Caps Lock and the keyboard's layout make no difference."""
        if not self.character.isalpha():
            return self.key
        return latin_key(self.character) or self.character.lower()

    @property
    def is_stray(self) -> bool:
        """Whether it is a character that means nothing on a grading screen."""
        commands = _ACTING_LETTERS | _READING_KEYS | _BRACKETS
        return bool(self.character) and self.command not in commands

    @property
    def is_called_off(self) -> bool:
        return self.begins_word and self.command in _LEAVING

    @property
    def is_pasted(self) -> bool:
        """A busy machine bunches keys too, so a few that make sense together are no paste."""
        start = self.burst[:50]
        acting = sum(press.command in _ACTING_LETTERS for press in start)
        is_text = acting >= 3 or any(press.is_stray for press in start)
        return len(start) >= 3 and is_text and len({press.key for press in start}) > 1


class KeyHistory:
    def __init__(self) -> None:
        self._last = KeyPress("", "", float("-inf"))
        self._typed: list[KeyPress] = []
        self._is_typing = False
        self._since_command: list[KeyPress] = []

    def arrive(self, press: KeyPress) -> None:
        """Note a key as soon as it is read, so that each is judged with those behind it."""
        last, gap = self._last, press.time - self._last.time
        press.burst = last.burst if gap < _PASTE_GAP else []
        press.burst.append(press)
        is_same = press.key == last.key
        if press.character and not is_same and gap < _TYPING_GAP:
            pair = last.command + press.command
            last.begins_word = pair in _WORD_STARTS or last.command in _LEAVING
        if is_same and gap < (_STALLED_REPEAT_GAP if last.repeats > 2 else _REPEAT_GAP):
            press.repeats = last.repeats + 1
            press.withdraws = [last] if last.may_be_first_repeat else []
        else:
            press.may_be_first_repeat = is_same and gap < _LONGEST_REPEAT_DELAY
        self._last = press

    def typing(self, press: KeyPress) -> list[KeyPress]:
        """The start of a sentence that this key belongs to, or nothing if it is a command."""
        if not press.character:
            self.forget_typing()
            return []
        last = self._typed[-1] if self._typed else None
        gap = press.time - last.time if last else float("inf")
        goes_on = self._is_typing and gap < _SLOW_TYPING_GAP
        self._is_typing = press.is_stray or goes_on or bool(last and last.begins_word)
        is_lone_answer = len(self._typed) == 1 and press.character == " " and not goes_on
        if is_lone_answer or gap >= (_SLOW_TYPING_GAP if self._is_typing else _TYPING_GAP):
            self._typed = []
        if len(self._typed) == 2 and last:
            pause = last.time - self._typed[0].time
            if pause >= max(_TYPING_GAP, 2 * gap) and not self._typed[0].is_stray:
                del self._typed[0]  # a command, and then a sentence at a quicker pace
        self._typed.append(press)
        self._since_command = [] if self._is_typing else [press]
        return self._typed if self._is_typing else []

    def first_letter(self, press: KeyPress) -> str:
        """For each key in a prompt: the n that opened it, once that proves to begin a word.

        It does if a word can go on so, and the next two keys came at one pace with it.
        """
        self.forget_typing()
        self._since_command.append(press)
        if len(self._since_command) != 3 or self._since_command[0].command != "n":
            return ""
        opener, second, _ = self._since_command
        pause, gap = second.time - opener.time, press.time - second.time
        is_steady = pause < min(max(_ROLLING_GAP, 2 * gap), _SLOW_TYPING_GAP)
        letter = second.character.lower() if opener.character.isupper() else second.character
        may_follow = letter in {*"aeiou/"} or not letter.isascii()
        return opener.character if is_steady and may_follow else ""

    def forget_typing(self) -> None:
        self._typed, self._is_typing = [], False
