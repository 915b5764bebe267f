"""Which calls a judge still has to make. Nothing here writes."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice

from msgspec import Struct

from gradetui.judging.cache import VerdictCache, cache_keys
from gradetui.judging.judge_file import LoadedJudge
from gradetui.judging.llm.client import ModelClient
from gradetui.judging.llm.judge import Llm, verdict_request
from gradetui.judging.llm.model import LanguageModel, ModelRequest
from gradetui.ledger.files import read_ledger
from gradetui.ledger.record import JudgeFacts
from gradetui.ledger.rules import renewal_window
from gradetui.ledger.standing import standing
from gradetui.model.hashing import digest
from gradetui.model.paging import batched
from gradetui.model.project import CALIBRATIONS
from gradetui.model.verdicts import DatedReply, Verdict, same_model
from gradetui.store.cards import shown_content
from gradetui.store.rubrics import SessionRubric
from gradetui.store.session import from_json
from gradetui.store.verdicts import (
    StoredJudge,
    all_judges,
    current_verdicts,
    dated_replies,
    items_to_judge,
    usual_answering_model,
    verdict_cutoff,
)

ItemRow = tuple[int, str, str | None]  # an item's key, content hash and model
_PAGE = 2000


class JudgeOptions(Struct, frozen=True, kw_only=True):
    labelled: bool = False
    coming: int | None = None  # the labelled items, and the next so many to be labelled
    limit: int | None = None  # only the first so many, in the seeded order
    repeat: int = 1
    sample: int = 30  # how many are judged `repeat` times
    batch: bool = False
    concurrency: int | None = None
    timeout: float | None = None
    retries: int = 4
    answered_by: str | None = None  # the model whose verdicts count, if not the usual one
    forget_batches: bool = False
    renew: bool = False  # ask again for the verdicts that are about to expire
    cached_only: bool = False  # make no call

    def client(self, model: LanguageModel) -> ModelClient:
        return ModelClient(model, self.concurrency, self.timeout, self.retries)


class Call(Struct, gc=False):
    """One question to the judge, and the keys of the items that its answer serves."""

    content_hash: str
    items: list[int]
    repeat: int = 1
    cache_key: str = ""  # once it has been worked out


class OpenBatch(Struct):
    key: int
    id: str  # empty until the API confirms it
    sent_at: float
    requests: list[str]  # custom ids


class Plan:
    """The work of one judge under one rubric."""

    def __init__(
        self,
        session_rubric: SessionRubric,
        judge: LoadedJudge,
        options: JudgeOptions,
        only: Collection[int] | None = None,
    ) -> None:
        self.session_rubric, self.judge, self.options = session_rubric, judge, options
        self.session = session_rubric.session
        self.identity = judge.identity(session_rubric.rubric)
        self.fingerprint = self.identity.fingerprint
        self.short_id = digest([session_rubric.rubric.sha256, self.fingerprint])[:16]
        engine = judge.engine
        self.prompt = engine.prompt(session_rubric.rubric) if isinstance(engine, Llm) else None
        self.cache = VerdictCache(self.session.project)
        window = renewal_window(session_rubric.rubric.calibration).total_seconds()
        self.cutoff = verdict_cutoff(session_rubric) + (window if options.renew else 0)
        rows = self._chosen_rows(only)
        groups = self._grouped(rows)
        self.own_model = len(rows) - sum(len(group.items) for group in groups)
        self.groups = groups[: options.limit]
        self.sample = self.groups[: options.sample] if options.repeat > 1 else []
        self.items = [key for group in self.groups for key in group.items]
        self._certified_model = self._model_in_certificate() if self.prompt else None
        self.find_expected_model()

    def _chosen_rows(self, only: Collection[int] | None) -> list[ItemRow]:
        rows = items_to_judge(self.session_rubric)
        if self.options.labelled or self.options.coming:
            labelled = self.session.db.execute(
                """SELECT content_hash FROM cards
                WHERE +rubric = ? AND key IN (SELECT card FROM answers WHERE label NOT NULL)""",
                [self.session_rubric.key],
            )
            wanted = {text for (text,) in labelled}
            unlabelled = dict.fromkeys(text for _, text, _ in rows if text not in wanted)
            wanted.update(islice(unlabelled, self.options.coming or 0))
            rows = [row for row in rows if row[1] in wanted]
        keys = set(only or ())
        return rows if only is None else [row for row in rows if row[0] in keys]

    def _grouped(self, rows: list[ItemRow]) -> list[Call]:
        """The first calls for the items that the judge's own model did not write.

        A grader may read hidden fields, so only an LLM's answer serves all of the same content.
        """
        calls: dict[str | int, Call] = {}
        for key, text, model in rows:
            if not same_model(self.identity.model, model):
                calls.setdefault(text if self.prompt else key, Call(text, [])).items.append(key)
        return list(calls.values())

    def stored_judge(self) -> StoredJudge | None:
        return all_judges(self.session_rubric).get(self.fingerprint)

    def _model_in_certificate(self) -> str | None:
        evidence = read_ledger(self.session.project / CALIBRATIONS).of(self.session_rubric.rubric)
        current = standing(evidence, JudgeFacts.of(self.identity))
        decision = current.decision
        return decision.scope.answered_by if decision and current.counts_today else None

    def find_expected_model(self) -> None:
        """Note whose verdicts count. A server may answer with a model of its own choice."""
        judge = self.stored_judge()
        self.expected_model = self.options.answered_by or self._certified_model
        if judge and self.prompt and not self.expected_model:
            self.expected_model = usual_answering_model(self.session_rubric, judge)

    def is_other_model(self, answered_by: str | None) -> bool:
        return bool(self.expected_model and answered_by) and answered_by != self.expected_model

    def other_models(self) -> Counter[str]:
        """How many of this run's items have a verdict from each unexpected model."""
        models = {key: model or "" for key, _, model in self._stored_verdicts()}
        return Counter(models[key] for key in self.items if self.is_other_model(models.get(key)))

    def has_worked(self) -> bool:
        """Whether this judge has given a pass or a fail, here or for its certificate."""
        verdicts = {verdict for _, verdict, _ in self._stored_verdicts()}
        return bool(self._certified_model or verdicts - {"unknown"})

    def _stored_verdicts(self, repeat: int = 1) -> list[tuple[int, Verdict, str | None]]:
        judge = self.stored_judge()
        return current_verdicts(self.session, judge, self.cutoff, repeat) if judge else []

    def verdicts(self, repeat: int = 1) -> dict[int, Verdict]:
        """Those that count, by item key. One that is too old or another model's is missing."""
        stored = self._stored_verdicts(repeat)
        return {key: verdict for key, verdict, model in stored if not self.is_other_model(model)}

    def cache_keys(self, calls: Sequence[Call]) -> list[str]:
        if unnamed := [call for call in calls if not call.cache_key]:
            texts = {call.items[0]: call.content_hash for call in unnamed}
            keys = dict(zip(texts, cache_keys(self.session_rubric, self.judge, texts), strict=True))
            for call in unnamed:
                call.cache_key = keys[call.items[0]]
        return [call.cache_key for call in calls]

    def reusable(self) -> Iterator[list[tuple[Call, DatedReply]]]:
        """Pages of the verdicts that take no call: the session's on the same text, or the cache's.

        The session's never go into the cache, since it does not record which server gave them.
        """
        judge, judged = self.stored_judge(), set(self.verdicts())
        missing = (call for call in self.groups if not judged.issuperset(call.items))
        for page in batched(missing, _PAGE):
            cached = self.cache.get(self.cache_keys(page), self.cutoff)
            alike = [key for call in page for key in call.items if key in judged]
            saved = dated_replies(self.session, judge, alike) if judge else {}
            reusable = []
            for call in page:
                dated = next(filter(None, map(saved.get, call.items)), cached.get(call.cache_key))
                if dated and not self.is_other_model(dated.reply.answered_by):
                    reusable.append((call, DatedReply(dated.reply.without_cost(), dated.at)))
            yield reusable

    def calls(self, skip: Collection[str] = ()) -> list[Call]:
        """Those still to make, less any whose custom id is to be skipped."""
        judged = set(self.verdicts())
        calls = [group for group in self.groups if not judged.issuperset(group.items)]
        for repeat in range(2, self.options.repeat + 1):
            again = self.verdicts(repeat)
            unasked = (group for group in self.sample if group.items[0] not in again)
            calls += [Call(group.content_hash, group.items, repeat) for group in unasked]
        return [call for call in calls if self.custom_id(call) not in skip] if skip else calls

    def custom_id(self, call: Call) -> str:
        """Names a call in a batch, in at most the API's 64 characters."""
        return f"{self.short_id}-{call.content_hash}-{call.repeat}"

    def call_named(self, custom_id: str) -> Call | None:
        """None if the session no longer has that content."""
        _, content_hash, repeat = custom_id.split("-")
        items = self._items_by_content.get(content_hash)
        return Call(content_hash, items, int(repeat)) if items else None

    @cached_property
    def _items_by_content(self) -> dict[str, list[int]]:
        """Every item that the judge may grade, whatever this run was limited to."""
        groups = self._grouped(items_to_judge(self.session_rubric))
        return {group.content_hash: group.items for group in groups}

    def open_batches(self) -> list[OpenBatch]:
        rows = self.session.db.execute(
            """SELECT key, id, sent_at, requests FROM batches
            WHERE rubric = ? AND fingerprint = ? AND requests NOT NULL ORDER BY key""",
            [self.session_rubric.key, self.fingerprint],
        )
        return [OpenBatch(key, id or "", sent_at, from_json(ids)) for key, id, sent_at, ids in rows]

    def waiting_ids(self) -> set[str]:
        return {id for batch in self.open_batches() for id in batch.requests}

    def requests(self, calls: Iterable[Call]) -> Iterator[tuple[Call, ModelRequest]]:
        assert self.prompt is not None
        for call in calls:
            shown = shown_content(self.session_rubric, call.content_hash)
            yield call, verdict_request(self.prompt, shown)


def first_then_repeats(calls: list[Call]) -> list[list[Call]]:
    """Two rounds, so that the verdict that counts is the first that the judge gave."""
    return [[call for call in calls if (call.repeat == 1) is first] for first in (True, False)]
