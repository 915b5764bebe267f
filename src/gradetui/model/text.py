"""Words and numbers as people read them."""

import re
import shlex
import sys
from math import ceil

from msgspec import Struct
from msgspec.structs import asdict

# Controls, line separators and bidirectional overrides act on a terminal. Zero-width spaces, tag
# characters and surrogates hide in it. Joiners stay, as emoji and Persian are spelled with them.
_UNSEEN = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u180e\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f"
    "\ud800-\udfff\ufeff\ufff9-\ufffb\U000e0000-\U000e01ef]"
)
_CONTROL_PICTURES = 0x2400


def _symbol(match: re.Match[str]) -> str:
    code = ord(match[0])
    return chr(_CONTROL_PICTURES + code) if code < 0x20 else f"<U+{code:04X}>"


def visible(text: str) -> str:
    """Text in which every character can be seen and none can act. Newlines and tabs stay."""
    return _UNSEEN.sub(_symbol, text)


def storable(text: str) -> str:
    """Half of a surrogate pair, which no file can hold, is spelled out."""
    return text.encode(errors="backslashreplace").decode()


def one_line(text: str, width: int = 80) -> str:
    """The start of some text, safe for a message or a table cell."""
    line = visible(" ".join(text[: width * 8].split()))
    return line if len(line) <= width and len(text) <= width * 8 else line[: width - 1] + "…"


def collapse_spaces(text: str) -> str:
    """Each run of spaces as one, and none at the ends, in text that has no other white space.

    It cuts only at double spaces, which is quicker than a regular expression or `str.split()`.
    """
    return " ".join(filter(None, map(str.strip, text.split("  "))))


def plural(count: int, noun: str, nouns: str = "") -> str:
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"


def percent(part: float, whole: float = 1) -> str:
    """Rounded down, so that a figure under a threshold never reads as meeting it."""
    # The nudge keeps a float such as 0.29 from flooring to 28.9%.
    return f"{int(1000 * part / whole + 1e-9) / 10:g}%"


def share(part: int, whole: int) -> str:
    """For example `224/249 (89.9%)`."""
    return f"{part}/{whole} ({percent(part, whole)})" if whole else "0/0"


def shell_word(word: object) -> str:
    """One word of a command to paste. On Windows, cmd.exe takes single quotes literally."""
    text = str(word)
    if sys.platform != "win32":
        return shlex.quote(text)
    if re.fullmatch(r"[\w+=:./\\-]+", text):
        return text
    # A doubled quote keeps cmd.exe inside the quotes. Backslashes are special only before a quote.
    return '"' + re.sub(r'(\\+)(?="|\Z)', r"\1\1", text).replace('"', '""') + '"'


def chance(p: float) -> str:
    """Rounded up, so that a result never reads as firmer than it is."""
    words = "p < 0.001" if p < 0.001 else f"p = {ceil(1000 * p - 1e-9) / 1000:g}"
    return words.replace(" ", "\N{NO-BREAK SPACE}")


def command_line(*words: object) -> str:
    """A gradetui command that can be pasted into a shell, whatever the names in it."""
    return " ".join(["gradetui", *map(shell_word, words)])


def milliseconds(time: float) -> str:
    return f"{ceil(time):,} ms"


def short_repr(result: Struct) -> str:
    """A result on one line, for a notebook: its first plain fields, and the sizes of its lists."""
    shown = [
        f"{name}={len(value)}" if isinstance(value, list) else f"{name}={value!r:.40}"
        for name, value in asdict(result).items()
        if value and name != "format" and isinstance(value, str | int | list)
    ]
    return f"<{type(result).__name__} {', '.join(shown[:5])}>"
