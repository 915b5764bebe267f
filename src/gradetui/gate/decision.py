"""The release decision. Only `quoted` may hold the text of an item."""

from datetime import date, datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from gradetui.errors import Exit
from gradetui.gate.criteria import Approval
from gradetui.gate.outcomes import GROUP, Source, Tally
from gradetui.model.labels import PassFail
from gradetui.model.text import short_repr
from gradetui.model.verdicts import JudgeKind, Verdict

Time = Annotated[datetime, Meta(tz=True)]


class RunFacts(Struct, kw_only=True):
    name: str
    id: str  # the same whenever this run is gated
    session: str | None = None  # its UUID, unless the run is a plain file
    candidate: str | None = None
    model: str | None = None
    prompt_sha256: str | None = None
    where: list[str] = []
    items: int
    latency_p95_ms: float | None = None

    @property
    def title(self) -> str:
        return self.candidate or self.name


class CriteriaFacts(Struct, kw_only=True):
    path: str
    version: str
    sha256: str  # of the bars, checks and rubrics; approvals and exceptions are left out
    approved: Approval | None
    baseline: str | None = None  # as the file gives it
    lowered: list[str] = []  # bars that are lower than in the last release or kept decision
    changed: list[str] = []  # other differences from the latter, which may have moved a bar
    monitoring: str | None = None
    rollback: str | None = None


class CasesFacts(Struct, kw_only=True):
    path: str | None = None  # None unless they are pinned
    version: str | None = None
    sha256: str
    count: int
    holdout: int = 0
    holdout_runs: int = 0  # that it has been used on: these, and those of kept decisions
    missing: int = 0  # pinned, and not in the run
    extra: int = 0  # in the run, not pinned, and so not counted
    unanswered: str | None = None  # a newer version, if the run lacks a regression case of it
    owner: str | None = None
    limitations: str | None = None


class RubricUsed(Struct):
    id: str
    version: str
    sha256: str


class SpotChecks(Struct):
    """What a judge's spot checks add up to, over every run."""

    checks: int
    agree: int
    n: int
    this_run: bool


class Certificate(Struct):
    path: str
    checksum: str
    agree: int
    n: int
    expires_at: Time


class Corrected(Struct):
    """The judge's own pass rate, and the same corrected for its known errors. It never decides."""

    observed: float
    rate: float
    interval: tuple[float, float]
    labels: int = 0  # of this run, if it rests on them; otherwise it rests on the certificate


class JudgeUsed(Struct, kw_only=True):
    """A judge or a heuristic check. Without a certificate, `problems` says why."""

    name: str
    kind: JudgeKind | None = None
    model: str | None = None
    fingerprint: str | None = None
    certificate: Certificate | None = None
    spot_checks: SpotChecks | None = None
    problems: list[str] = []
    remedy: str | None = None  # the command that could make it count
    corrected: Corrected | None = None
    corrected_undefined: str | None = None


class Override(Struct, gc=False):
    """A final human label that took the place of a different verdict."""

    item: str
    verdict: Verdict
    label: PassFail
    disputed: bool


class SliceResult(Tally):
    group: str | None  # the field's value
    status: Verdict
    field: str = GROUP


class Excepted(Struct):
    approver: str
    reason: str
    expires: date
    expired: bool


class BaselineComparison(Struct, kw_only=True):
    """A criterion beside an earlier release. Runs that are not comparable get no figures."""

    name: str = ""  # the release's
    comparable: bool
    reasons: list[str] = []
    before: Tally | None = None  # on the cases that the runs share
    after: Tally | None = None
    new_cases: int = 0  # that the baseline lacks, which are not compared
    newly_failing: list[str] = []
    newly_passing: list[str] = []
    mcnemar_p: float | None = None
    drop: tuple[float, float] | None = None  # the least and the most that max_drop counts
    change: float | None = None  # from before to after, if no unknown blurs it


class FalseAlarm(Struct):
    """How far a judge's mistakes could explain a fail. It never decides."""

    fails: int  # the judge's, on outputs that have no label
    expected: float  # the mistakes to expect on as many sound outputs
    needed: int  # the fewest that people would have to overturn
    likely: bool
    summary: str


class CriterionSummary(Struct, kw_only=True):
    """The part of a result that --keep writes too, so no field here may quote an item."""

    id: str
    behaviour: str
    required: bool
    status: Verdict
    passed: int
    failed: int
    unknown: int
    rate: tuple[float, float] | None = None  # the least and the most, with cases weighing the same
    threshold: float
    max_drop: float | None = None
    blocks: bool
    approved: Approval | None
    exception: Excepted | None
    check_sha256: str | None  # of the check and of any grader's source
    latency_limit_ms: float | None
    latency_p95_ms: float | None
    rubric: RubricUsed | None
    judges: list[JudgeUsed]
    failure_causes: dict[str, int]  # from triage; empty until a failure has one

    @property
    def total(self) -> int:
        return self.passed + self.failed + self.unknown

    @property
    def remark(self) -> str:
        """Why it cannot block, if that is so."""
        is_excepted = self.exception and not self.exception.expired
        return "advisory" if not self.required else "excepted" if is_excepted else ""

    @property
    def name(self) -> str:
        return f"{self.id} ({self.remark})" if self.remark else self.id


class CriterionResult(CriterionSummary, kw_only=True):
    reason: str
    every_slice: bool
    unapproved: bool = False
    check: list[str]  # its keys
    labelled: int  # outputs that a person had the last word on
    overrides: list[Override]
    hidden_fails: float | None  # the judge's likely misses, where they keep it from passing
    false_alarm: FalseAlarm | None = None
    to_check: list[str] = []  # ids of the items whose labels could make it pass
    uncertified: Tally | None = None  # of an advisory criterion, by a judge that does not count
    unknown_causes: dict[str, int]
    spot_check_due: list[str]  # the judges that must be spot-checked on this run
    slices: list[SliceResult]
    development: Tally | None
    failing: list[str]  # item ids
    unknown_items: list[str]  # item ids
    flagged: list[str]  # ids of the items that an uncertified judge failed; they decide nothing
    regressions: list[str]  # regression cases that failed again
    flaky: list[str]  # cases
    baseline: BaselineComparison | None
    first_release: BaselineComparison | None = None  # if max_drop holds it to another one too

    __repr__ = short_repr

    @property
    def newly_failing(self) -> list[str]:
        return self.baseline.newly_failing if self.baseline else []


class Finding(Struct):
    criterion: str
    item: str
    case: str
    group: str | None
    by: Source
    reason: str


class Excerpt(Struct):
    """An output's whole text, and the baseline's output if its case newly fails."""

    input: str
    output: str
    before: str | None = None
    passages: list[str] = []  # its context
    expected: str = ""


class Quoted(Struct):
    """All that may quote items. A kept decision has none of them."""

    failures: list[Finding] = []
    unknowns: list[Finding] = []
    newly_failing: list[Finding] = []
    flagged: list[Finding] = []
    outputs: dict[str, Excerpt] = {}  # of the failed and flagged items, by id


class DecisionSummary(Struct, kw_only=True):
    """The part of a decision that --keep writes too."""

    format: str
    open: bool
    status: Verdict
    reason: str
    created_at: Time
    run: RunFacts
    baseline: RunFacts | None
    criteria_file: CriteriaFacts
    cases: CasesFacts


class Decision(DecisionSummary, kw_only=True):
    """What `gradetui gate --json` prints."""

    format: Literal["gradetui.decision/1"]
    statement: str
    criteria: list[CriterionResult]
    warnings: list[str]
    quoted: Quoted
    failure_causes: dict[str, int]  # each failed output counts once
    regressions: list[str] = []  # regression cases that failed again
    uncovered: int = 0  # outputs that no criterion covers
    case_ids: dict[str, str] = {}  # an output's id for each flipped or flaky case named by a hash
    baseline_kept: str | None = None  # the kept decision that supplied the baseline
    kept: str | None = None  # the file that --keep wrote
    pack: str | None = None  # the file that --pack wrote
    seconds: float = 0  # that it took

    def __bool__(self) -> bool:
        return self.open

    def __repr__(self) -> str:
        return f"<Decision {'open' if self.open else 'closed'}: {self.reason}>"

    @property
    def exit_code(self) -> Exit:
        return {"pass": Exit.DONE, "fail": Exit.FAILED, "unknown": Exit.NOT_KNOWN}[self.status]
