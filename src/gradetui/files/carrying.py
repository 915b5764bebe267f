"""`--like`: keeping the labels of outputs that have not changed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from uuid import NAMESPACE_OID, uuid5

from msgspec.structs import replace

from gradetui.model.labels import LabelEvent, reviewer_key
from gradetui.store.answer_columns import copy_label_columns
from gradetui.store.carried import (
    WaitingLabel,
    hashes_with_text_keys,
    replace_waiting_labels,
    waiting_labels,
)
from gradetui.store.connect import open_session
from gradetui.store.labels import add_events, label_events
from gradetui.store.openings import add_openings, openings
from gradetui.store.rubrics import (
    SessionRubric,
    active_rubrics,
    all_rubrics,
    rubric_by_wording,
)
from gradetui.store.session import Session


def carry_labels(session: Session, like: str | Path) -> int:
    """Copy the earlier session's label history, and count the current labels that found an item.

    Labels for outputs that this session lacks wait in it, for a week in which they come back.
    """
    with open_session(like) as earlier, earlier.read(), session.write():
        earlier.use_small_cache()
        labels = [*waiting_labels(session), *waiting_labels(earlier)]
        for before in all_rubrics(earlier):
            wording_key = before.rubric.wording_key
            keys = {one: key for one, key in hashes_with_text_keys(before) if key != one}
            labels += [
                WaitingLabel(wording_key, keys.get(event.content_hash, event.content_hash), event)
                for event in label_events(before)
            ]
        copy_label_columns(earlier, session)
        _carry_openings(earlier, session)
        carried, unplaced = _place(session, labels)
        replace_waiting_labels(session, unplaced)
        return carried


def place_waiting_labels(session: Session) -> int:
    """After items were added: give them the labels that waited for them, and count those."""
    labels = waiting_labels(session)
    carried, unplaced = _place(session, labels)
    if len(unplaced) < len(labels):
        replace_waiting_labels(session, unplaced)
    return carried


def _place(session: Session, labels: Sequence[WaitingLabel]) -> tuple[int, list[WaitingLabel]]:
    """Store the labels whose text the session has. Returns how many are current, and the rest."""
    carried = 0
    placed: defaultdict[str, set[str]] = defaultdict(set)  # content hashes, by wording
    for session_rubric in active_rubrics(session) if labels else ():
        wording_key = session_rubric.rubric.wording_key
        histories: defaultdict[str, list[LabelEvent]] = defaultdict(list)  # by content hash
        variants: defaultdict[str, set[str]] = defaultdict(set)  # other hashes of each text key
        for label in labels:
            if label.wording_key == wording_key:
                histories[label.event.content_hash].append(label.event)
                if label.text_key != label.event.content_hash:
                    variants[label.text_key].add(label.event.content_hash)
        events = []
        for content_hash, text_key in hashes_with_text_keys(session_rubric):
            source: str | None = content_hash
            if content_hash not in histories:
                source = _worst([text_key, *sorted(variants.get(text_key, ()))], histories)
            if source:
                events += [_for_content(event, content_hash) for event in histories[source]]
                carried += len(_current(histories[source]))
                placed[wording_key].add(source)
        add_events(session_rubric, events)
    rest = [one for one in labels if one.event.content_hash not in placed[one.wording_key]]
    return carried, rest


def _worst(spellings: list[str], histories: Mapping[str, list[LabelEvent]]) -> str | None:
    """Of one text's content hashes, the one whose labels to take. A fail must not be lost."""
    labelled = [one for one in spellings if one in histories]
    return max(labelled, key=lambda one: "fail" in _current(histories[one]), default=None)


def _current(history: Sequence[LabelEvent]) -> list[str]:
    latest = {
        (event.queue, "" if event.queue == "resolve" else reviewer_key(event.reviewer)): event.label
        for event in sorted(history, key=lambda event: (event.at, event.uuid))
    }
    return [label for label in latest.values() if label]


def _for_content(event: LabelEvent, content_hash: str) -> LabelEvent:
    """An event may serve several spellings of its text, and each needs a UUID of its own."""
    if event.content_hash == content_hash:
        return event
    uuid = str(uuid5(NAMESPACE_OID, event.uuid + content_hash))
    return replace(event, content_hash=content_hash, uuid=uuid)


def _shared_rubrics(
    earlier: Session, session: Session
) -> list[tuple[SessionRubric, SessionRubric]]:
    pairs = [(rubric_by_wording(earlier, now.rubric), now) for now in active_rubrics(session)]
    return [(before, now) for before, now in pairs if before]


def _carry_openings(earlier: Session, session: Session) -> None:
    for before, now in _shared_rubrics(earlier, session):
        if opened := openings(before):
            keys = dict(hashes_with_text_keys(before))
            by_key = {keys[content_hash]: opening for content_hash, opening in opened.items()}
            ours = hashes_with_text_keys(now)
            add_openings(now, {one: by_key[key] for one, key in ours if key in by_key})
