"""HTML and Markdown pages, and their files. Whatever a template prints stays text."""

import re
from collections.abc import Callable
from pathlib import Path

from markupsafe import Markup

from gradetui.errors import InputError
from gradetui.model.text import percent, plural, share, visible

# Syntax anywhere in a line, counting what code hosts add: maths, mentions, emoji and bare links.
_INLINE = re.compile(r"[\\`*_\[\]<>|~&#$@!]|:(?=\S)|(?<=www)\.", re.IGNORECASE)
# Syntax only where a line starts: a list, a rule or a heading's underline.
_LEADING = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=]))")


def markdown_text(text: str) -> str:
    """Text on one line that Markdown shows as written, in a paragraph or a table cell."""
    line = _INLINE.sub(r"\\\g<0>", " ".join(visible(text).split()))
    return _LEADING.sub(r"\1\\", line)


def markdown_block(text: str) -> str:
    """Text of many lines in a fence that it cannot close. It must start a line, unindented."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{visible(text)}\n{fence}"


def render_page(package: str, template: str, /, **values: object) -> str:
    """Fill one of a package's templates, escaping for Markdown if it is `.md`, else for HTML."""
    from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

    markdown = template.endswith(".md")
    # Autoescape is on for Markdown too, as it is what marks a macro's output as finished.
    harmless: Callable[[str], str] = (lambda t: Markup(markdown_text(t))) if markdown else visible
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("gradetui.ui")]),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup) else harmless(str(value)),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(percent=percent, plural=plural, share=share)
    if markdown:
        environment.filters["fenced"] = lambda text: Markup(markdown_block(text))
    return environment.get_template(template).render(values)


# Report files end in a comment, so that a later report replaces them and no other file.

_MARK = "A gradetui report, which the next one may replace."
_TAIL_BYTES = 200


def marked(report: str, *, is_markdown: bool) -> bytes:
    comment = f"[//]: # ({_MARK})" if is_markdown else f"<!-- {_MARK} -->"
    return f"{report.rstrip()}\n\n{comment}\n".encode()


def is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        return _MARK.encode() in file.read()


def refuse_other_file(path: Path, option: str) -> None:
    if path.is_file() and path.stat().st_size and not is_report(path):
        remedy = f"Choose another name for {option}, or delete the file."
        raise InputError("it exists, and is not an earlier report.", remedy, file=path)
