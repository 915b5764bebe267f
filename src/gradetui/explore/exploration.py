"""Going through a session's outputs with notes and tags, and making a tag a rubric."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from random import Random

from msgspec.structs import asdict, replace

from gradetui.errors import InputError
from gradetui.files.rubric_update import update_open_rubric
from gradetui.labelling.grading import LOCK_WAIT_SECONDS
from gradetui.ledger.sessions import open_recorded
from gradetui.model.items import SHOWN_FIELDS, Shown
from gradetui.model.rubric import Example, Rubric
from gradetui.model.rubric_file import write_rubric
from gradetui.model.tags import LONGEST_TAG, Observation, parse_tag, parse_tags
from gradetui.store.items import item_by_key, keys_with_output
from gradetui.store.marks import observations, rename_cause, save_observation
from gradetui.store.rubrics import active_rubrics, note_source_file
from gradetui.store.session import Session

SATURATION = 20  # items in a row with nothing new, after which reading on is unlikely to pay
MOST_OFFERED = 20  # examples of each label


class Exploration:
    """Items, by their keys, in the session's seeded random order. It reads no verdict."""

    def __init__(self, session: Session) -> None:
        session.refuse_if_pack()
        self.session = session
        with session.read():
            self.order = keys_with_output(session)
            self.observations = observations(session)
        if not self.order:
            remedy = "Add some with `gradetui import items`."
            raise InputError("it has no outputs to read.", remedy, file=session.path)
        Random(session.settings.seed).shuffle(self.order)

    def shown(self, key: int) -> Shown:
        return item_by_key(self.session, key).shown(SHOWN_FIELDS)

    def resume_at(self) -> int:
        """The place of the first unanswered item after the one that was answered last."""
        last = next(reversed(self.observations), None)
        at = self.order.index(last) if last in self.order else -1
        following = self.next_unanswered(at)
        return at if following is None else following

    def next_unanswered(self, after: int) -> int | None:
        """The next place whose item has no answer, going round to those that were skipped."""
        places = chain(range(after + 1, len(self.order)), range(after + 1))
        return next((at for at in places if self.order[at] not in self.observations), None)

    def observation(self, key: int) -> Observation:
        return self.observations.get(key, Observation())

    def mark_fine(self, key: int) -> None:
        self.save(key, Observation())

    def write_note(self, key: int, note: str) -> None:
        self._describe(key, note=note.strip())

    def set_tags(self, key: int, typed: str) -> None:
        """The tags are as typed, between commas."""
        self._describe(key, tags=parse_tags(typed, self.tag_counts()))

    def toggle_tag(self, key: int, tag: str) -> None:
        old = self.observation(key).tags
        tags = [kept for kept in old if kept != tag] if tag in old else [*old, tag]
        self._describe(key, tags=tuple(tags))

    def _describe(self, key: int, **changes: object) -> None:
        """An item that loses its last tag and its note is unanswered again, not fine."""
        new = replace(self.observation(key), **changes)
        if new != self.observation(key):
            self.save(key, None if new.is_fine else new)

    def save(self, key: int, observation: Observation | None) -> None:
        """None takes the item's answer back."""
        save_observation(self.session, key, observation)
        if observation is None:
            self.observations.pop(key, None)
        else:
            self.observations[key] = observation

    def tag_counts(self) -> Counter[str]:
        """How many items have each tag, in the order in which the tags first appear."""
        return Counter(tag for seen in self.observations.values() for tag in seen.tags)

    def tagged(self, tag: str) -> list[int]:
        return [key for key, seen in self.observations.items() if tag in seen.tags]

    def untagged(self) -> list[int]:
        """The items that have a note and no tag."""
        return [key for key, seen in self.observations.items() if seen.note and not seen.tags]

    def fine(self) -> list[int]:
        return [key for key, seen in self.observations.items() if seen.is_fine]

    def renamed(self, old: str, typed: str) -> str:
        """The name that `rename_tag` would give. If another tag has it, the two would merge."""
        return parse_tag(typed, (tag for tag in self.tag_counts() if tag != old))

    def rename_tag(self, old: str, typed: str) -> str:
        """Rename a tag on its items and among the failures' causes, and return the new name."""
        new = self.renamed(old, typed)
        with self.session.write():
            for key, observation in observations(self.session).items():
                if old in observation.tags:
                    tags = dict.fromkeys(new if tag == old else tag for tag in observation.tags)
                    save_observation(self.session, key, Observation(observation.note, tuple(tags)))
            rename_cause(self.session, old, new)
        self.observations = observations(self.session)
        return new

    def since_anything_new(self) -> int:
        """How many of the latest answers brought no new tag. A note with no tag may be new."""
        known: set[str] = set()
        run = 0
        for seen in self.observations.values():
            is_known = known.issuperset(seen.tags) if seen.tags else seen.is_fine
            run = run + 1 if is_known else 0
            known.update(seen.tags)
        return run

    @property
    def is_saturated(self) -> bool:
        return self.since_anything_new() >= SATURATION


@contextmanager
def open_exploration(name: str | Path) -> Iterator[Exploration]:
    with open_recorded(name, LOCK_WAIT_SECONDS) as session:
        yield Exploration(session)


def draft_rubric(exploration: Exploration, tag: str) -> Rubric:
    """A first wording, with the items that could be its examples: the tagged, then the fine."""
    fails, passes = exploration.tagged(tag)[:MOST_OFFERED], exploration.fine()[:MOST_OFFERED]
    shown, notes = exploration.shown, exploration.observations
    examples = [Example.of(shown(key), "fail", notes[key].note) for key in fails]
    examples += [Example.of(shown(key), "pass", "") for key in passes]
    return Rubric(
        id="-".join(re.findall(r"\w+", tag.casefold()))[:LONGEST_TAG] or "problem",
        question=f"Is the output free of this problem: {tag}?",
        examples=examples,
    )


def create_rubric(exploration: Exploration, draft: Rubric) -> Path:
    """Either the file and the session both get the rubric, or neither does. Nothing is replaced."""
    if not draft.question.strip():
        raise InputError("there is no question.", "Write one to which yes means pass.")
    try:
        session, rubric = exploration.session, Rubric(**asdict(draft))  # checked as it now stands
    except ValueError as error:
        remedy = "Use up to 80 letters, digits, dots, dashes and underscores."
        raise InputError("that cannot be a rubric's name.", remedy) from error
    path = session.project / "rubrics" / f"{rubric.id}.yaml"
    with session.write():
        for other in (active.rubric for active in active_rubrics(session)):
            if other.id == rubric.id:
                raise InputError(f"the session has a rubric '{rubric.id}'.", "Choose another name.")
            if other.wording_key == rubric.wording_key:
                cause = f"the rubric '{other.id}' asks this already."
                raise InputError(cause, "Ask another question.")
        if path.exists():
            raise InputError("it already exists.", "Choose another name.", file=path)
        update_open_rubric(session, rubric)
        write_rubric(path, rubric)
        note_source_file(session, "rubric", rubric.id, path)
    return path
