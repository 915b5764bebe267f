"""What a run of a judge would send, without a key, a call or a write."""

from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from gradetui.judging.batches import open_requests
from gradetui.judging.judge import DEFAULTS, chosen_rubrics, refuse_own_model
from gradetui.judging.judge_file import read_judge
from gradetui.judging.llm.judge import Llm
from gradetui.judging.llm.providers import provider_for
from gradetui.judging.plan import JudgeOptions, Plan
from gradetui.ledger.sessions import open_recorded
from gradetui.model.items import as_text

# Rough: only the API can count tokens, and asking it would send the items.
_BYTES_PER_TOKEN = 3.5
_REPLY_TOKENS = 150


class RubricPreview(Struct, kw_only=True):
    rubric: str
    fingerprint: str
    items: int
    own_model: int
    calls: int
    input_tokens: int = 0
    output_tokens: int = 0
    request: dict[str, Any] | None = None  # the first, exactly as it would be sent
    system: str | None = None  # its two texts, whatever the provider
    user: str | None = None


class Preview(Struct, kw_only=True):
    session: str
    judge: str
    model: str | None
    rubrics: list[RubricPreview]


def preview_judging(
    name: str | Path,
    judge_file: str | Path,
    options: JudgeOptions = DEFAULTS,
    *,
    rubric: str | None = None,
) -> Preview:
    with open_recorded(name) as session:
        judge = read_judge(judge_file)
        rubrics = chosen_rubrics(session, rubric)
        refuse_own_model(session, judge, rubrics)
        plans = [
            Plan(session_rubric, judge, replace(options, renew=True)) for session_rubric in rubrics
        ]
        previews = [_preview(plan) for plan in plans]
        return Preview(session=session.name, judge=judge.name, model=judge.model, rubrics=previews)


def _preview(plan: Plan) -> RubricPreview:
    cached = {call.key for page in plan.reusable() for call, _ in page.for_session}
    in_batches = open_requests(plan.session_rubric, plan.fingerprint)
    calls = [call for call in plan.calls(skip=in_batches) if call.key not in cached]
    preview = RubricPreview(
        rubric=plan.session_rubric.rubric.id,
        fingerprint=plan.fingerprint,
        items=len(plan.items),
        own_model=plan.own_model,
        calls=len(calls),
    )
    if isinstance(plan.judge.engine, Llm):
        provider = provider_for(plan.judge.engine.model)
        size = sum(len(as_text(request).encode()) for _, request in plan.requests(calls))
        preview.input_tokens = round(size / _BYTES_PER_TOKEN)
        preview.output_tokens = len(calls) * min(
            _REPLY_TOKENS, provider.max_tokens or _REPLY_TOKENS
        )
        for _, request in plan.requests((calls or plan.groups)[:1]):
            preview.request = provider.body(request)
            preview.system, preview.user = request.system, request.user
    return preview
