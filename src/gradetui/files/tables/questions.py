"""What only the user can say about a file. A terminal asks, and an error lists the options."""

from msgspec import Struct

from gradetui.errors import InputError
from gradetui.model.text import shell_word


class Choice(Struct):
    words: list[str]  # the options that say so; none gives up
    text: str
    is_clear: bool = False  # safe to offer as a whole command
    column: str = ""  # that it uses up

    @property
    def typed(self) -> str:
        return " ".join(map(shell_word, self.words))


class Question(InputError):
    """`prompts` has the choices for each thing that is asked."""

    def __init__(
        self, cause: str, prompts: dict[str, list[Choice]], place: int | str | None = None
    ) -> None:
        self.prompts = prompts
        width = max(len(choice.typed) for choices in prompts.values() for choice in choices)
        lines = []
        for prompt, choices in prompts.items():
            lines.append(f"{prompt} Say so with an option:")
            lines += [f"  {c.typed:{width}}  {c.text}".rstrip() for c in choices if c.words]
        super().__init__(cause, "\n".join(lines), place=place)
