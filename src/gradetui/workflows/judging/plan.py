"""Which calls a judge still has to make. Nothing here writes."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from msgspec import Struct

from gradetui.formats.judge_file import LoadedJudge
from gradetui.hashing import digest
from gradetui.items import Item
from gradetui.judges.llm.judge import Llm
from gradetui.judges.llm.prompt import Prompt
from gradetui.store.cards import shown_content
from gradetui.store.items import item_by_key
from gradetui.store.rubrics import StoredRubric
from gradetui.store.session import Session
from gradetui.store.verdicts import all_judges, items_to_judge, timed_verdicts, verdict_cutoff
from gradetui.verdicts import Verdict, same_model


class JudgeOptions(Struct, frozen=True, kw_only=True):
    labelled: bool = False
    limit: int | None = None  # only the first so many, in the seeded order
    repeat: int = 1
    sample: int = 30  # how many are judged `repeat` times
    batch: bool = False
    concurrency: int | None = None
    timeout: float | None = None
    retries: int = 4


class Call(Struct, gc=False):
    """One question to the judge, and the keys of the items that its answer serves."""

    content_hash: str
    items: list[int]
    repeat: int = 1


class Plan:
    """The work of one judge under one rubric."""

    def __init__(
        self,
        session: Session,
        stored: StoredRubric,
        judge: LoadedJudge,
        options: JudgeOptions,
        only: Collection[int] | None = None,
    ) -> None:
        self.session, self.stored, self.options = session, stored, options
        self.identity = judge.identity(stored.rubric)
        self.fingerprint = self.identity.fingerprint
        self._label = digest([stored.rubric.sha256, self.fingerprint])[:16]
        engine = judge.engine
        self._llm = (
            (engine, Prompt(engine.template, stored.rubric)) if isinstance(engine, Llm) else None
        )
        self.shared_characters = len(self._llm[1].system) if self._llm else 0
        rows = items_to_judge(session, stored, labelled=options.labelled)
        wanted = None if only is None else set(only)
        rows = [row for row in rows if wanted is None or row[0] in wanted]
        others = self._by_others(rows)
        self.own_model = len(rows) - len(others)
        # A grader may read hidden fields, so only an LLM's answer serves all of the same content.
        groups = _grouped(others) if self._llm else [Call(text, [key]) for key, text in others]
        self.groups = groups[: options.limit]
        self.sample = self.groups[: options.sample] if options.repeat > 1 else []
        self.items = [key for group in self.groups for key in group.items]

    def _by_others(self, rows: list[tuple[int, str, str | None]]) -> list[tuple[int, str]]:
        own = self.identity.model
        return [
            (key, content_hash) for key, content_hash, model in rows if not same_model(own, model)
        ]

    def items_by_content(self) -> dict[str, list[int]]:
        """Every item that the judge may grade, whatever this run was limited to."""
        rows = self._by_others(items_to_judge(self.session, self.stored))
        return {group.content_hash: group.items for group in _grouped(rows)}

    def verdicts(self, repeat: int = 1) -> dict[int, Verdict]:
        """Those that stand now. One too old to certify on is missing."""
        judge = all_judges(self.session, self.stored).get(self.fingerprint)
        if judge is None:
            return {}
        fresh = timed_verdicts(
            self.session, judge, after=verdict_cutoff(self.stored), repeat=repeat
        )
        return {key: verdict for key, (verdict, _) in fresh.items()}

    def copies(self) -> list[tuple[int, int]]:
        """Pairs of an item that has a verdict and one with the same content that lacks it."""
        judged = self.verdicts() if self._llm else {}
        pairs = []
        for items in self.items_by_content().values() if judged else ():
            if (source := next((key for key in items if key in judged), None)) is not None:
                pairs += [(source, key) for key in items if key not in judged]
        return pairs

    def calls(self, skip: Collection[str] = ()) -> list[Call]:
        """Those still to make, less any whose custom id is to be skipped."""
        judged = self.verdicts().keys() | {target for _, target in self.copies()}
        calls = [group for group in self.groups if group.items[0] not in judged]
        for repeat in range(2, self.options.repeat + 1):
            again = self.verdicts(repeat)
            calls += [
                Call(group.content_hash, group.items[:1], repeat)
                for group in self.sample
                if group.items[0] not in again
            ]
        return [call for call in calls if self.custom_id(call) not in skip] if skip else calls

    def custom_id(self, call: Call) -> str:
        """Names a call in a batch, in at most the API's 64 characters."""
        return f"{self._label}-{call.content_hash}-{call.repeat}"

    def requests(self, calls: Iterable[Call]) -> Iterator[tuple[Call, dict[str, Any]]]:
        assert self._llm is not None
        llm, prompt = self._llm
        return self.session.paged(
            (call, llm.request(prompt, shown_content(self.session, self.stored, call.content_hash)))
            for call in calls
        )

    def whole_items(self, calls: Iterable[Call]) -> Iterator[tuple[Call, Item]]:
        return self.session.paged(
            (call, item_by_key(self.session, call.items[0])) for call in calls
        )


def _grouped(rows: list[tuple[int, str]]) -> list[Call]:
    groups: dict[str, list[int]] = {}
    for key, content_hash in rows:
        groups.setdefault(content_hash, []).append(key)
    return [Call(content_hash, items) for content_hash, items in groups.items()]
