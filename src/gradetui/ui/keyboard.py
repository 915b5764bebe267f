"""Keys by their place on the keyboard, for layouts that have no Latin letters."""

_LATIN = [*"qwertyuiop", "left_square_bracket", "right_square_bracket", *"asdfghjkl", *"zxcvbnm"]
# The same keys on each layout. A space stands for one that gives no letter.
_LAYOUTS = {
    "Russian": "йцукенгшщзхъфывапролдячсмить",
    "Ukrainian": "йцукенгшщзхїфівапролдячсмить",
    "Greek": " ςερτυθιοπ  ασδφγηξκλζχψωβνμ",
    "Hebrew": "  קראטוןםפ  שדגכעיחלךזסבהנמצ",
    "Arabic": "ضصثقفغعهخحجدشسيبلاتنمئءؤر ىة",
}
_KEYS = {
    letter: key
    for letters in _LAYOUTS.values()
    for letter, key in zip(letters, _LATIN, strict=True)
    if letter != " "
}


def latin_key(character: str) -> str | None:
    """The name of the key that gives this letter, or None if it is in none of those layouts."""
    return _KEYS.get(character.lower())
