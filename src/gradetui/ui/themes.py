"""The light and dark themes, and the styles of item text under any theme."""

import os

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
        "border": "#7aa2f7",
        "border-blurred": "#3a404d",
        "footer-background": "#262a33",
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
        "border": "#2456b8",
        "border-blurred": "#c4c4bf",
        "footer-background": "#e7e6e0",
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
    secondary="ansi_default",
    accent="ansi_default",
    success="ansi_default",
    warning="ansi_default",
    error="ansi_default",
    foreground="ansi_default",
    background="ansi_default",
    surface="ansi_default",
    panel="ansi_default",
    boost="ansi_default",
    variables={
        "ansi-background": "ansi_default",
        "ansi-foreground": "ansi_default",
        "block-cursor-text-style": "bold reverse",
        "block-cursor-blurred-text-style": "bold",
        "input-cursor-text-style": "reverse",
    },
)


def starting_theme() -> str:
    """The theme that the environment asks for, or else the dark one."""
    if "NO_COLOR" in os.environ:
        return PLAIN.name
    is_light = os.environ.get("COLORFGBG", "").endswith((";7", ";15"))
    return os.environ.get("TEXTUAL_THEME") or (LIGHT if is_light else DARK).name


def text_styles(variables: dict[str, str]) -> dict[str, Style]:
    """Styles by the names that documents use. Each mark can be told apart without colour."""
    background = Color.parse(variables["background"])

    def ink(name: str, **attributes: bool) -> Style:
        colour = Style(color=Color.parse(variables[name]).rich_color)
        return colour + Style.parse(" ".join(attributes) or "none")

    def wash(name: str, strength: float) -> Style:
        if background.ansi is not None:
            return Style()
        return Style(bgcolor=background.blend(Color.parse(variables[name]), strength).rich_color)

    return {
        "": Style(),
        "strong": Style(bold=True),
        "emphasis": Style(italic=True),
        "faint": Style(dim=True),
        "heading": ink("primary", bold=True),
        "lead": ink("primary"),
        "code": ink("secondary"),
        "key": ink("primary"),
        "value": ink("secondary"),
        "call": ink("accent", bold=True),
        "citation": ink("accent"),
        "pass": ink("success", bold=True),
        "fail": ink("error", bold=True),
        "unsure": ink("warning", bold=True),
        "unmatched": Style(underline=True),
        "different": wash("accent", 0.25) + Style(bold=True, italic=True),
        "sentence": wash("primary", 0.16),
        "shared": ink("warning", bold=True),
        "found": wash("warning", 0.3) + Style(bold=True, underline=True),
        "current": ink("warning", bold=True, reverse=True),
        "selected": wash("primary", 0.45) or Style(reverse=True),
    }
