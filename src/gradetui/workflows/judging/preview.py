"""What a run of a judge would send, without a key, a call or a write."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from gradetui.formats.judge_file import read_judge
from gradetui.items import as_text
from gradetui.store.batches import open_requests
from gradetui.store.connect import open_session
from gradetui.workflows.judging.judge import DEFAULTS, chosen_rubrics
from gradetui.workflows.judging.plan import JudgeOptions, Plan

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
    with open_session(name) as session:
        judge = read_judge(judge_file)
        plans = [
            Plan(session, stored, judge, options) for stored in chosen_rubrics(session, rubric)
        ]
        previews = [_preview(plan) for plan in plans]
        return Preview(session=session.name, judge=judge.name, model=judge.model, rubrics=previews)


def _preview(plan: Plan) -> RubricPreview:
    calls = plan.calls(skip=open_requests(plan.session, plan.stored, plan.fingerprint))
    preview = RubricPreview(
        rubric=plan.stored.rubric.id,
        fingerprint=plan.fingerprint,
        items=len(plan.items),
        own_model=plan.own_model,
        calls=len(calls),
    )
    if plan.identity.kind == "llm":
        size = 0
        for _, request in plan.requests(calls):
            size += len(as_text(request).encode())
            preview.output_tokens += min(_REPLY_TOKENS, request["max_tokens"])
        preview.input_tokens = round(size / _BYTES_PER_TOKEN)
        for _, request in plan.requests((calls or plan.groups)[:1]):
            preview.request = request
    return preview
