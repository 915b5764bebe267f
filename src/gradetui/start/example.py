"""The bundled example, a payment-status assistant, and the files that `demo` makes from it."""

import random
from pathlib import Path

import msgspec
from msgspec import Struct

from gradetui.errors import InputError
from gradetui.model.files import next_free_name, write_atomically
from gradetui.model.hashing import place_in_order
from gradetui.model.items import Item
from gradetui.model.labels import PassFail
from gradetui.model.project import SESSIONS
from gradetui.model.rubric_file import read_rubric, shipped_rubrics
from gradetui.model.yaml_files import read_struct

STARTER = Path(__file__).with_name("starter")
EXAMPLE_RUBRIC = "no-false-arrival"


class _Reply(Struct):
    status: str
    label: PassFail
    output: str
    booked: bool = False


class _Script(Struct):
    questions: list[str]
    payees: list[str]
    replies: list[_Reply]


class Invented(Struct):
    item: Item
    label: PassFail


def invent_outputs(count: int, model: str, first: int) -> list[Invented]:
    """The same items every time, numbered from `first`."""
    script = read_struct(STARTER / "payments.yaml", _Script)
    chance = random.Random(first)
    invented = []
    for number in range(first, first + count):
        reply = script.replies[number % len(script.replies)]
        facts = {
            "invoice": f"INV-{number:04}",
            "payee": chance.choice(script.payees),
            "amount": f"€{chance.randrange(120, 24_000):,}",
        }
        entries = [{"amount": facts["amount"], "status": "booked"}] if reply.booked else []
        item = Item(
            id=f"case-{number}",
            case=f"case-{number}",
            input=chance.choice(script.questions).format(**facts),
            context={"invoice": facts["invoice"], "tx_status": reply.status, "entries": entries},
            output=reply.output.format(**facts),
            model=model,
            latency_ms=chance.randrange(900, 5200),
        )
        invented.append(Invented(item, reply.label))
    return invented


def as_json_lines(invented: list[Invented]) -> bytes:
    return msgspec.json.Encoder().encode_lines([entry.item for entry in invented])


# The files that `demo` works through: what a team would have on its first day.

SEED = 7
OUTPUTS = 100
LEFT_TO_GRADE = 8
_LENIENT = b"python: graders/demo_scores.py\nthreshold: 0.3\n"


def unused_folder() -> Path:
    folder = Path("gradetui-demo")
    return next_free_name(folder) if folder.exists() else folder


def write_demo_files(folder: Path) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        remedy = "Name a new folder, or leave --folder out."
        raise InputError("the demo needs a folder of its own.", remedy, file=folder)
    rubric_file = shipped_rubrics()[EXAMPLE_RUBRIC]
    show = read_rubric(rubric_file).show
    outputs = invent_outputs(OUTPUTS, "assistant-1", first=400)
    more = invent_outputs(OUTPUTS, "assistant-1", first=400 + OUTPUTS)
    in_order = sorted(
        outputs, key=lambda entry: place_in_order(SEED, entry.item.shown(show).content_hash())
    )
    files = {
        f"rubrics/{rubric_file.name}": rubric_file.read_bytes(),
        "criteria.yaml": (STARTER / "demo-criteria.yaml").read_bytes(),
        "outputs.jsonl": as_json_lines(outputs),
        "labels.csv": _labels(in_order[LEFT_TO_GRADE:]),
        "more-outputs.jsonl": as_json_lines(more),
        "more-labels.csv": _labels(more),
        "graders/demo_scores.py": (STARTER / "graders/demo_scores.py").read_bytes(),
        "judges/lenient.yaml": _LENIENT,
        "candidate.jsonl": as_json_lines(invent_outputs(24, "assistant-2", 700)),
    }
    for name, content in files.items():
        write_atomically(folder / name, content)
    (folder / SESSIONS).mkdir()  # which makes the folder a project of its own


def _labels(outputs: list[Invented]) -> bytes:
    rows = (f"{entry.item.id},model-labelled,{entry.label}\n" for entry in outputs)
    return "".join(["id,reviewer,label\n", *rows]).encode()
