"""Every call that `align` makes: taken from the project's cache, or counted against a budget."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import TypeVar

from gradetui.align.scoring import OpenedCase, Replies
from gradetui.align.writer import WriterReply, read_writer_reply
from gradetui.judging.cache import VerdictCache, cache_keys
from gradetui.judging.grader_source import Grader
from gradetui.judging.judge import fill_verdicts, run_grader
from gradetui.judging.judge_file import LoadedJudge
from gradetui.judging.llm.client import BAD_REQUEST, ModelClient
from gradetui.judging.llm.judge import Llm, ask_verdict, verdict_request
from gradetui.judging.llm.model import Completion, LanguageModel, ModelRequest
from gradetui.judging.llm.throttle import GaveUp
from gradetui.judging.plan import JudgeOptions, Plan
from gradetui.judging.threads import CallFailure, Progress, run_in_threads
from gradetui.model.hashing import digest
from gradetui.model.verdicts import DatedReply, Reply
from gradetui.store.items import item_by_key
from gradetui.store.rubrics import SessionRubric
from gradetui.store.verdicts import verdict_cutoff

T = TypeVar("T")
Keep = Callable[[list[tuple[str, Reply | CallFailure]]], None]
_OUT_OF_CALLS = "it has made as many calls as --max-calls allows"


class AlignCalls(ExitStack):
    """Use it in a `with` block. A method raises GaveUp where a later run could carry on."""

    def __init__(
        self,
        session_rubric: SessionRubric,
        options: JudgeOptions,
        max_calls: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        super().__init__()
        self._session_rubric, self._session = session_rubric, session_rubric.session
        self._options, self._max_calls, self._progress = options, max_calls, progress
        self._cache = VerdictCache(self._session.project)
        self._clients: dict[LanguageModel, ModelClient] = {}
        self._expected_model: str | None = None
        self.made = 0

    def fill_verdicts(self, judge: LoadedJudge, items: Sequence[int]) -> None:
        """Get and store the unrevised judge's verdicts on these items."""
        fill = partial(fill_verdicts, self._session, judge, rubrics=[self._session_rubric])
        fill(JudgeOptions(cached_only=True), items=items)
        plan = Plan(self._session_rubric, judge, self._options, items)
        missing = [call.items[0] for call in plan.calls()]
        affordable = self._affordable(missing)
        result = fill(self._options, items=affordable, progress=self._progress)
        [done] = result.rubrics
        self.made, self._expected_model = self.made + done.calls, done.expected_model
        if temporary := [failure for failure in done.failures if failure.cause != BAD_REQUEST]:
            raise GaveUp(str(CallFailure(temporary[0].cause, temporary[0].example)))
        if result.stopped or len(affordable) < len(missing):
            raise GaveUp(result.stopped or _OUT_OF_CALLS)

    def ask_writer(self, model: LanguageModel, request: ModelRequest) -> WriterReply:
        """Its text is cached as a reply with no verdict."""

        def call(keys: Sequence[str], keep: Keep) -> None:
            completion = self.client(model).ask(request)
            if isinstance(completion, CallFailure):
                raise GaveUp(str(completion))
            read_writer_reply(completion)  # so that an unreadable one is asked for again
            keep([("writer", Reply(verdict="unknown", raw=completion.text))])

        replies = self._cached_or_called({"writer": digest([model, request])}, call, "writing")
        return read_writer_reply(Completion(text=replies["writer"].raw or ""))

    def ask_judge(self, engine: Llm | Grader, cases: Sequence[OpenedCase]) -> Replies:
        """The verdicts of a judge on trial, of which the session gets to know nothing."""
        by_hash = {case.content_hash: case for case in cases}

        def call(keys: Sequence[str], keep: Keep) -> None:
            if isinstance(engine, Llm):
                client = self.client(engine.model)
                prompt = engine.prompt(self._session_rubric.rubric)
                requests = ((key, verdict_request(prompt, by_hash[key].shown)) for key in keys)
                ask = partial(ask_verdict, client, self._expected_model)
                run_in_threads([partial(map, ask)] * client.throttle.most, requests, keep)
            else:
                items = ((key, item_by_key(self._session, by_hash[key].item)) for key in keys)
                run_grader(engine, self._session_rubric, self._options, items, keep)

        return self._cached_or_called(self._cache_keys(engine, cases), call, "testing a change")

    def remember(
        self, engine: Grader, cases: Sequence[OpenedCase], replies: Mapping[str, DatedReply]
    ) -> None:
        """Cache verdicts that were worked out from earlier scores, by content hash."""
        keys = self._cache_keys(engine, cases)
        self._cache.put({keys[text]: dated for text, dated in replies.items()})

    def _cache_keys(self, engine: Llm | Grader, cases: Sequence[OpenedCase]) -> dict[str, str]:
        texts = {case.item: case.content_hash for case in cases}
        keys = cache_keys(self._session_rubric, LoadedJudge("on trial", None, engine), texts)
        return dict(zip(texts.values(), keys, strict=True))

    def _cached_or_called(
        self, keys: Mapping[str, str], call: Callable[[Sequence[str], Keep], None], doing: str
    ) -> dict[str, Reply]:
        cached = self._cache.get(keys.values(), verdict_cutoff(self._session_rubric))
        replies = {name: cached[key].reply for name, key in keys.items() if key in cached}
        affordable = self._affordable([name for name in keys if name not in replies])
        made_before, failures = self.made, dict[str, CallFailure]()

        def keep(results: list[tuple[str, Reply | CallFailure]]) -> None:
            arrived = {}
            for name, result in results:
                if isinstance(result, Reply):
                    replies[name] = result
                    arrived[keys[name]] = DatedReply(result, time.time())
                elif result.cause == BAD_REQUEST:  # it always will be, so it is a miss
                    replies[name] = Reply(verdict="unknown", reason=result.cause)
                else:
                    failures[name] = result
            self._cache.put(arrived)
            self.made = made_before + len(failures) + sum(name in replies for name in affordable)
            if self._progress:
                self._progress(self.made, made_before + len(affordable), doing)

        if affordable:
            call(affordable, keep)
        if len(replies) < len(keys):
            raise GaveUp(str(next(iter(failures.values()), _OUT_OF_CALLS)))
        return replies

    def _affordable(self, wanted: Sequence[T]) -> Sequence[T]:
        return wanted if self._max_calls is None else wanted[: max(0, self._max_calls - self.made)]

    def client(self, model: LanguageModel) -> ModelClient:
        if model not in self._clients:
            self._clients[model] = self.enter_context(self._options.client(model))
        return self._clients[model]
