"""Every call that `align` makes: taken from the project's cache, or counted against a budget."""

import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import TypeVar

from gradetui.align.scoring import Cases, OpenedCase, Replies
from gradetui.align.writer import WriterReply, read_writer_reply
from gradetui.judging.cache import VerdictCache, cache_keys
from gradetui.judging.grader_source import Grader
from gradetui.judging.judge import fill_verdicts, run_grader
from gradetui.judging.judge_file import LoadedJudge
from gradetui.judging.llm.client import BAD_REQUEST, ModelClient
from gradetui.judging.llm.judge import Llm, ask_verdict, verdict_request
from gradetui.judging.llm.model import Completion, LanguageModel, ModelRequest
from gradetui.judging.llm.providers import provider_for
from gradetui.judging.llm.throttle import GaveUp
from gradetui.judging.plan import JudgeOptions, Plan
from gradetui.judging.threads import CallFailure, Progress, run_in_threads
from gradetui.model.hashing import digest
from gradetui.model.verdicts import DatedReply, Reply
from gradetui.store.items import item_by_key
from gradetui.store.rubrics import SessionRubric
from gradetui.store.verdicts import verdict_cutoff

T = TypeVar("T")
_OUT_OF_CALLS = "it has made as many calls as --max-calls allows"


class AlignCalls(ExitStack):
    """Use it in a `with` block. A method raises GaveUp where a later run could carry on."""

    def __init__(
        self,
        session_rubric: SessionRubric,
        options: JudgeOptions,
        max_calls: int | None,
        progress: Progress,
    ) -> None:
        super().__init__()
        self._session_rubric, self._session = session_rubric, session_rubric.session
        self._options, self._max_calls, self._progress = options, max_calls, progress
        self._cache = VerdictCache(self._session.project)
        self._cutoff = verdict_cutoff(session_rubric)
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
        """Its text is cached as a reply with no verdict, unless it cannot be read."""
        key = digest([model, provider_for(model).address, request])
        if cached := self._cache.get([key], self._cutoff):
            return read_writer_reply(Completion(text=cached[key].reply.raw or ""))
        if not self._affordable([request]):
            raise GaveUp(_OUT_OF_CALLS)
        self._progress(self.made, self.made + 1, "writing")
        completion = self.client(model).ask(request)
        if isinstance(completion, CallFailure):
            raise GaveUp(str(completion))
        self.made += 1
        written = read_writer_reply(completion)
        reply = Reply(verdict="unknown", raw=completion.text)
        self._cache.put({key: DatedReply(reply, time.time())})
        return written

    def ask_judge(self, engine: Llm | Grader, cases: Cases) -> Replies:
        """The verdicts of a judge on trial, of which the session gets to know nothing."""
        keys = self._cache_keys(engine, cases)
        cached = self._cache.get(keys.values(), self._cutoff)
        replies = {case: cached[key].reply for case, key in keys.items() if key in cached}
        wanted = self._affordable([case for case in cases if case not in replies])
        made_before, failures = self.made, dict[OpenedCase, CallFailure]()

        def keep(results: list[tuple[OpenedCase, Reply | CallFailure]]) -> None:
            arrived = {}
            for case, result in results:
                if isinstance(result, Reply):
                    replies[case] = result
                    arrived[keys[case]] = DatedReply(result, time.time())
                elif result.cause == BAD_REQUEST:  # it always will be, so it is a miss
                    replies[case] = Reply(verdict="unknown", reason=result.cause)
                else:
                    failures[case] = result
            self._cache.put(arrived)
            self.made = made_before + len(failures) + sum(case in replies for case in wanted)
            self._progress(self.made, made_before + len(wanted), "testing a change")

        if wanted and isinstance(engine, Llm):
            client, prompt = self.client(engine.model), engine.prompt(self._session_rubric.rubric)
            requests = ((case, verdict_request(prompt, case.shown)) for case in wanted)
            ask = partial(ask_verdict, client, self._expected_model)
            run_in_threads([partial(map, ask)] * client.throttle.most, requests, keep)
        elif wanted and isinstance(engine, Grader):
            items = ((case, item_by_key(self._session, case.item)) for case in wanted)
            run_grader(engine, self._session_rubric, self._options, items, keep)
        if len(replies) < len(cases):
            raise GaveUp(str(next(iter(failures.values()), _OUT_OF_CALLS)))
        return replies

    def remember(self, engine: Grader, replies: Mapping[OpenedCase, DatedReply]) -> None:
        """Cache verdicts that were worked out from earlier scores."""
        keys = self._cache_keys(engine, list(replies))
        self._cache.put({key: replies[case] for case, key in keys.items()})

    def _cache_keys(self, engine: Llm | Grader, cases: Cases) -> dict[OpenedCase, str]:
        texts = {case.item: case.content_hash for case in cases}
        keys = cache_keys(self._session_rubric, LoadedJudge("on trial", None, engine), texts)
        return dict(zip(cases, keys, strict=True))

    def _affordable(self, wanted: Sequence[T]) -> Sequence[T]:
        return wanted if self._max_calls is None else wanted[: max(0, self._max_calls - self.made)]

    def client(self, model: LanguageModel) -> ModelClient:
        if model not in self._clients:
            self._clients[model] = self.enter_context(self._options.client(model))
        return self._clients[model]
