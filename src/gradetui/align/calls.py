"""The calls that `align` makes, counted against a budget and never repeated."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

from gradetui.align.scoring import OpenedCase, Replies
from gradetui.align.writer_prompt import WriterReply, read_writer_reply
from gradetui.judging.grader_source import Grader
from gradetui.judging.judge import fill_verdicts
from gradetui.judging.judge_file import LoadedJudge
from gradetui.judging.llm.client import BAD_REQUEST, ModelClient
from gradetui.judging.llm.judge import Llm, verdict_request
from gradetui.judging.llm.model import Completion, LanguageModel, ModelRequest
from gradetui.judging.llm.replies import as_reply
from gradetui.judging.llm.throttle import GaveUp
from gradetui.judging.plan import JudgeOptions
from gradetui.judging.python_grader import run_grader
from gradetui.judging.threads import CallFailure, Progress
from gradetui.model.hashing import digest
from gradetui.model.verdicts import Judge, Reply
from gradetui.review.review import Review
from gradetui.store.items import item_by_key
from gradetui.store.session import Session, from_json, to_json

# Replies that `align` has paid for, by a hash of their request.

KEPT_DAYS = 14  # the model behind a name may change

T = TypeVar("T")


def saved_call(session: Session, request_hash: str, kind: type[T]) -> T | None:
    row = session.db.execute(
        "SELECT reply FROM align_calls WHERE request_hash = ? AND at > ?",
        [request_hash, time.time() - KEPT_DAYS * 86_400],
    ).fetchone()
    reply: T | None = from_json(row[0], kind) if row else None
    return reply


def save_calls(session: Session, replies: Mapping[str, object]) -> None:
    with session.write():
        session.db.executemany(
            "INSERT OR REPLACE INTO align_calls VALUES (?, ?, ?)",
            [(key, time.time(), to_json(reply)) for key, reply in replies.items()],
        )


# Every call that `align` makes: counted against a budget, and saved so that none is repeated.

Results = list[tuple[str, T | CallFailure]]
_OUT_OF_CALLS = "it has made as many calls as --max-calls allows"


class AlignCalls(ExitStack):
    """Use it in a `with` block. A method raises GaveUp where a later run could carry on."""

    def __init__(
        self,
        review: Review,
        options: JudgeOptions,
        max_calls: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        super().__init__()
        self._review, self._session, self._rubric = (
            review,
            review.session,
            review.session_rubric.rubric,
        )
        self._options, self._max_calls, self._progress = options, max_calls, progress
        self._clients: dict[LanguageModel, ModelClient] = {}
        self.made = 0

    def fill_verdicts(self, judge: LoadedJudge, items: Sequence[int]) -> None:
        """Get and store the unrevised judge's verdicts on these items."""
        affordable = self._affordable(items)
        result = fill_verdicts(
            self._session,
            judge,
            self._options,
            rubrics=[self._review.session_rubric],
            items=affordable,
            progress=self._progress,
        )
        [done] = result.rubrics
        self.made += done.calls
        if temporary := [one.cause for one in done.failures if one.cause != BAD_REQUEST]:
            raise GaveUp(result.stopped or temporary[0])
        if result.stopped or len(affordable) < len(items):
            raise GaveUp(result.stopped or _OUT_OF_CALLS)

    def note_practice(self, judge: Judge) -> None:
        if judge.fingerprint not in self._review.practised:
            self._review.note_practice(judge.fingerprint)

    def ask_writer(self, model: LanguageModel, request: ModelRequest) -> WriterReply:
        def read(result: Completion | CallFailure) -> WriterReply | CallFailure:
            return result if isinstance(result, CallFailure) else read_writer_reply(result)

        return self._ask_model(model, {"": request}, read, WriterReply, "writing guidelines")[""]

    def ask_judge(self, judge: Llm, cases: Sequence[OpenedCase]) -> Replies:
        def read(result: Completion | CallFailure) -> Reply | CallFailure:
            if isinstance(result, CallFailure) and result.cause == BAD_REQUEST:  # it always will be
                return Reply(verdict="unknown", reason=result.cause)
            return as_reply(result)

        self.note_practice(LoadedJudge("trial", Path(), judge).identity(self._rubric))
        prompt = judge.prompt(self._rubric)
        requests = {case.content_hash: verdict_request(prompt, case.shown) for case in cases}
        return self._ask_model(judge.model, requests, read, Reply, "testing guidelines")

    def ask_grader(self, grader: Grader, identity: Judge, content_hashes: Sequence[str]) -> Replies:
        def call(keys: Sequence[str], keep: Callable[[Results[Reply]], None]) -> None:
            run_grader(
                grader,
                [(key, item_by_key(self._session, self._review.cards[key].item)) for key in keys],
                keep,
                mapping=self._session.setting("mapping"),
                timeout=self._options.grader_timeout(grader),
                workers=self._options.concurrency,
                rubric=self._rubric,
            )

        self.note_practice(identity)
        hashes = {key: digest([identity.fingerprint, key]) for key in content_hashes}
        return self._saved_or_called(hashes, call, Reply, "testing the cut-off")

    def _ask_model(
        self,
        model: LanguageModel,
        requests: Mapping[str, ModelRequest],
        read: Callable[[Completion | CallFailure], T | CallFailure],
        kind: type[T],
        doing: str,
    ) -> dict[str, T]:
        def call(keys: Sequence[str], keep: Callable[[Results[T]], None]) -> None:
            self._client(model).ask_all(
                ((key, requests[key]) for key in keys),
                lambda results: keep([(key, read(result)) for key, result in results]),
            )

        hashes = {key: digest([model, request]) for key, request in requests.items()}
        return self._saved_or_called(hashes, call, kind, doing)

    def _saved_or_called(
        self,
        request_hashes: Mapping[str, str],
        call: Callable[[Sequence[str], Callable[[Results[T]], None]], None],
        kind: type[T],
        doing: str,
    ) -> dict[str, T]:
        """Each key's reply: a saved one, or else what `call` passes to the function it is given."""
        found = {key: saved_call(self._session, one, kind) for key, one in request_hashes.items()}
        replies = {key: reply for key, reply in found.items() if reply is not None}
        missing = [key for key in found if key not in replies]
        affordable, before = self._affordable(missing), self.made
        failures: dict[str, CallFailure] = {}

        def keep(results: Results[T]) -> None:
            failures.update({key: one for key, one in results if isinstance(one, CallFailure)})
            arrived = {key: one for key, one in results if not isinstance(one, CallFailure)}
            if arrived:
                save_calls(self._session, {request_hashes[k]: one for k, one in arrived.items()})
                replies.update(arrived)
            self.made = before + len(failures) + sum(key in replies for key in affordable)
            if self._progress:
                self._progress(self.made, before + len(affordable), doing)

        if affordable:
            call(affordable, keep)
        if len(replies) < len(found):
            raise GaveUp(str(next(iter(failures.values()), _OUT_OF_CALLS)))
        return replies

    def _affordable(self, wanted: Sequence[T]) -> Sequence[T]:
        return wanted if self._max_calls is None else wanted[: max(0, self._max_calls - self.made)]

    def _client(self, model: LanguageModel) -> ModelClient:
        if model not in self._clients:
            self._clients[model] = self.enter_context(self._options.client(model))
        return self._clients[model]
