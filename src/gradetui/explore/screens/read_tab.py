"""The Read tab: one output at a time, to call fine or to describe and tag."""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Static, TabPane

from gradetui.explore.exploration import SATURATION, Exploration
from gradetui.model.tags import Observation
from gradetui.model.text import one_line, plural
from gradetui.ui import clock
from gradetui.ui.reading.contents import source_of
from gradetui.ui.reading.document import Document
from gradetui.ui.widgets.dialogs import errors_shown
from gradetui.ui.widgets.help import key_binding
from gradetui.ui.widgets.item_view import ItemView
from gradetui.ui.widgets.text import TitleBar, inert

HELD_KEY_SECONDS = 0.6  # a key that is held down first repeats after about half a second
NUMBERED_TAGS = 9
_NOTE = "What went wrong"


class ReadTab(TabPane):
    BINDINGS: ClassVar[list[BindingType]] = [
        key_binding("p", "fine", "Fine", "Nothing is wrong with this output"),
        key_binding("f,n", "describe", "What went wrong", "Write a note, and then tag it"),
        key_binding("right", "step(1)", "Next", "Move on, with or without an answer"),
        key_binding("left", "step(-1)", "Back", "Go to the item before"),
        key_binding("u", "unanswer", "Undo", "Take an answer back. Again restores it", show=False),
        *(
            Binding(str(at + 1), f"toggle_tag({at})", show=False, priority=True)
            for at in range(NUMBERED_TAGS)
        ),
        Binding("tab,shift+tab", "stay", show=False),
    ]

    def __init__(self, exploration: Exploration, bar: TitleBar) -> None:
        super().__init__("Read", id="read")
        self._exploration, self._bar, self.at = exploration, bar, exploration.resume_at()
        self.reader, self._tag_line = ItemView(), Static(id="tag-line")
        self._last_fine = -inf
        self._taken_back: dict[int, Observation] = {}

    def compose(self) -> ComposeResult:
        yield self.reader
        yield self._tag_line

    @property
    def key(self) -> int:
        return self._exploration.order[self.at]

    @property
    def _observation(self) -> Observation:
        return self._exploration.observation(self.key)

    def go_to(self, at: int, said: str = "") -> None:
        with errors_shown(self):
            shown = self._exploration.shown(self._exploration.order[at])
            self.at = at
            self.reader.show(shown)
            self.show_answer(said)

    def show_answer(self, said: str = "") -> None:
        exploration, observation = self._exploration, self._observation
        note = Document(source_of(observation.note).lines)
        self.reader.set_beside({_NOTE: note} if observation.note else {})
        if self.key in exploration.observations and observation.is_fine:
            self.reader.say("✓ You called this fine.", "$success")
        elif exploration.is_saturated:
            words = f"The last {SATURATION} brought nothing new. Press t to see your tags."
            self.reader.say(words, "bold $success")
        else:
            self.reader.say(said, "dim")
        self._tag_line.update(self._numbered_tags())
        place = f"item {self.at + 1:,} of {len(exploration.order):,}"
        tags = plural(len(exploration.tag_counts()), "tag")
        counts = f"{len(exploration.observations):,} answered · {tags}"
        self._bar.show("Explore", [exploration.session.name, place], counts)

    def _numbered_tags(self) -> Content:
        """A tag keeps its number as others are added. The item's own are ticked."""
        tags, own, parts = list(self._exploration.tag_counts()), self._observation.tags, []
        for at, tag in enumerate(tags):
            number = inert(f"{at + 1} " if at < NUMBERED_TAGS else "", "bold $primary")
            words = one_line(tag, 30).replace(" ", "\N{NO-BREAK SPACE}")
            if tag in own:
                parts.append(number + inert(f"✓{words}", "bold reverse $error"))
            elif at < NUMBERED_TAGS:
                parts.append(number + inert(words))
        return Content("   ").join(parts) or inert("Your tags will be here, a key away.", "dim")

    def _move_on(self, said: str) -> None:
        following = self._exploration.next_unanswered(self.at)
        if following is None:
            self.show_answer()
            self.reader.say("That was the last one. Press t to see your tags.", "bold $success")
        else:
            self.go_to(following, said)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return self.reader.prompt.is_open == (action == "stay")

    def action_stay(self) -> None:
        """Tab must not take the focus from a half-typed note."""

    def action_step(self, step: int) -> None:
        if 0 <= self.at + step < len(self._exploration.order):
            self.go_to(self.at + step)
        else:
            self.reader.say(f"This is the {'last' if step > 0 else 'first'} item.")

    def action_fine(self) -> None:
        before, self._last_fine = self._last_fine, clock.now()
        if self._last_fine - before < HELD_KEY_SECONDS or self.reader.appeared_at is None:
            self.reader.say("That was too quick to count. Press p again.", "$warning")
        elif not self._observation.is_fine:
            self.reader.say("It has a note or a tag. Press u to take that back first.", "$warning")
        else:
            with errors_shown(self):
                self._exploration.mark_fine(self.key)
                self._move_on("Saved: fine.")

    def action_toggle_tag(self, at: int) -> None:
        with errors_shown(self):
            for tag in list(self._exploration.tag_counts())[at : at + 1]:
                self._exploration.toggle_tag(self.key, tag)
                self.show_answer("Saved. Press → for the next item.")

    def action_unanswer(self) -> None:
        """Take back this item's answer, or else the latest one. Pressed again, it restores it."""
        exploration = self._exploration
        with errors_shown(self):
            if self.key in self._taken_back and self.key not in exploration.observations:
                exploration.save(self.key, self._taken_back[self.key])
                self.show_answer("Its answer is back.")
            elif answers := exploration.observations:
                key = self.key if self.key in answers else next(reversed(answers))
                self._taken_back = {key: answers[key]}
                exploration.save(key, None)
                self.go_to(exploration.order.index(key), "Taken back. Press u again to restore it.")

    def action_describe(self) -> None:
        save = partial(self._exploration.write_note, self.key)
        self._ask(_NOTE, save, self._ask_for_tags, self._observation.note, "")

    def _ask_for_tags(self) -> None:
        def finish() -> None:
            if self.key in self._exploration.observations:
                self._move_on("Saved.")

        hint = "a few words, or numbers from below; commas between"
        self._ask("Tags", self._save_tags, finish, ", ".join(self._observation.tags), hint)

    def _ask(
        self, title: str, save: Callable[[str], None], then: Callable[[], None], old: str, hint: str
    ) -> None:
        def accept(text: str) -> None:
            with errors_shown(self):
                save(text)
                self.show_answer()
                then()
                return
            self._ask(title, save, then, text, hint)  # it was not saved, so it is offered again

        def stop(text: str) -> None:
            with errors_shown(self):
                save(text)
                self.show_answer("Saved." if text else "")

        self.reader.prompt.ask(title, accept, old, hint, on_quit=save, on_escape=stop)

    def _save_tags(self, typed: str) -> None:
        numbered = list(self._exploration.tag_counts())[:NUMBERED_TAGS]
        by_number = {str(at): tag for at, tag in enumerate(numbered, start=1)}
        tags = []
        for part in typed.split(","):
            words = part.split()
            tags += [by_number[w] for w in words] if by_number.keys() >= set(words) else [part]
        self._exploration.set_tags(self.key, ",".join(tags))
