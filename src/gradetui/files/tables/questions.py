"""What only the user can say about a file. A terminal asks, and an error lists the options."""

from msgspec import Struct

from gradetui.errors import InputError
from gradetui.files.tables.table import Place
from gradetui.model.text import shell_word

_FLAGS = {"words": "--word"}


class Choice(Struct):
    text: str
    options: dict[str, dict[str, str] | bool]  # what it adds to `ReadOptions`; none gives up
    is_clear: bool = False  # safe to offer as a whole command
    column: str = ""  # that it uses up

    @property
    def words(self) -> list[str]:
        """The options as they are typed."""
        words = []
        for name, value in self.options.items():
            flag = _FLAGS.get(name, f"--{name.replace('_', '-')}")
            pairs = value.items() if isinstance(value, dict) else ()
            words += [word for pair in pairs for word in (flag, "=".join(pair))] or [flag]
        return words

    @property
    def typed(self) -> str:
        return " ".join(map(shell_word, self.words))


class Prompt(Struct):
    text: str
    choices: list[Choice]


class Question(InputError):
    def __init__(
        self,
        cause: str,
        prompts: list[Prompt],
        file: str,
        remedy: str = "",
        place: Place | None = None,
    ) -> None:
        self.prompts = prompts
        offered = [choice for prompt in prompts for choice in prompt.choices]
        width = max((len(choice.typed) for choice in offered), default=0)
        lines = [remedy] if remedy else []
        for prompt in prompts:
            lines.append(f"{prompt.text} Say so with an option:")
            choices = [choice for choice in prompt.choices if choice.options]
            lines += [f"  {choice.typed:{width}}  {choice.text}".rstrip() for choice in choices]
        super().__init__(cause, "\n".join(lines), file=file, place=place)
