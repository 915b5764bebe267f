"""The light and dark themes, and the styles of item text under any theme."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

import click
from rich.style import Style
from textual.color import Color
from textual.theme import Theme

DARK = Theme(
    name="gradetui-dark",
    primary="#7aa2f7",
    secondary="#73c7d6",
    accent="#bb9af7",
    success="#8fd19e",
    warning="#e5c07b",
    error="#f7808e",
    foreground="#d5d9e2",
    background="#16181d",
    surface="#1d2027",
    panel="#262a33",
    variables={
        "border-blurred": "#3a404d",
        "footer-key-foreground": "#7aa2f7",
        "block-cursor-background": "#34436b",
        "block-cursor-foreground": "#f0f3fa",
        "block-cursor-blurred-background": "#262a33",
        "scrollbar": "#4a5263",
        "scrollbar-background": "#16181d",
    },
)
LIGHT = Theme(
    name="gradetui-light",
    dark=False,
    primary="#2456b8",
    secondary="#0b6e7f",
    accent="#7a3fc0",
    success="#1a7337",
    warning="#8f5b00",
    error="#bf2233",
    foreground="#22262e",
    background="#fbfaf7",
    surface="#f2f1ec",
    panel="#e7e6e0",
    variables={
        "border-blurred": "#c4c4bf",
        "footer-key-foreground": "#2456b8",
        "block-cursor-background": "#cbd9f5",
        "block-cursor-foreground": "#14171c",
        "block-cursor-blurred-background": "#e7e6e0",
        "scrollbar": "#b3b5b8",
        "scrollbar-background": "#fbfaf7",
    },
)
# For NO_COLOR: the terminal's own two colours, with bold and reverse in place of the rest.
PLAIN = Theme(
    name="gradetui-plain",
    ansi=True,
    primary="ansi_default",
    variables={
        "ansi-background": "ansi_default",
        "ansi-foreground": "ansi_default",
        "block-cursor-text-style": "bold reverse",
        "block-cursor-blurred-text-style": "bold",
        "input-cursor-text-style": "reverse",
    },
)


def _theme_file() -> Path:
    return Path(click.get_app_dir("gradetui"), "theme")


def starting_theme() -> str:
    """The theme that the environment asks for, or the one last chosen, or the terminal's own."""
    if "NO_COLOR" in os.environ:
        return PLAIN.name
    with suppress(OSError, ValueError):
        return os.environ.get("TEXTUAL_THEME") or _theme_file().read_text("utf-8").strip()
    return (LIGHT if os.environ.get("COLORFGBG", "").endswith((";7", ";15")) else DARK).name


def remember_theme(name: str) -> None:
    with suppress(OSError):  # a read-only home must not stop anyone from grading
        _theme_file().parent.mkdir(parents=True, exist_ok=True)
        _theme_file().write_text(name, "utf-8")


def text_styles(variables: dict[str, str]) -> dict[str, Style]:
    """Styles by the names that documents use, and by the tones of `ui.terminal`."""
    return _text_styles(**variables)


@cache
def _text_styles(**colours: str) -> dict[str, Style]:
    """Each mark can be told apart without colour."""
    background = Color.parse(colours["background"])

    def ink(name: str, attributes: str = "none") -> Style:
        return Style(color=Color.parse(colours[name]).rich_color) + Style.parse(attributes)

    def wash(name: str, strength: float) -> Style:
        if background.ansi is not None:
            return Style()
        return Style(bgcolor=background.blend(Color.parse(colours[name]), strength).rich_color)

    return {
        "": Style(),
        "plain": Style(),
        "strong": Style(bold=True),
        "emphasis": Style(italic=True),
        "faint": Style(dim=True),
        "heading": ink("primary", "bold"),
        "lead": ink("primary"),
        "code": ink("secondary"),
        "key": ink("primary"),
        "value": ink("secondary"),
        "call": ink("accent", "bold"),
        "citation": ink("accent"),
        "pass": ink("success", "bold"),
        "fail": ink("error", "bold"),
        "good": ink("success", "bold"),
        "bad": ink("error", "bold"),
        "unsure": ink("warning", "bold"),
        "differs": wash("warning", 0.28) + ink("warning", "bold underline"),
        "unsupported": ink("warning", "italic"),
        "reworded": Style(underline=True),
        "changed": wash("accent", 0.25) + Style(bold=True),
        "sentence": wash("primary", 0.16),
        "found": wash("secondary", 0.35) + Style(bold=True, italic=True),
        "current": ink("secondary", "bold reverse"),
        "selected": wash("primary", 0.45) or Style(reverse=True),
    }
