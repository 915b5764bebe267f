"""The bundled example: invented outputs of a payment-status assistant."""

import random
from pathlib import Path

import msgspec
from msgspec import Struct

from gradetui.formats.yaml_structs import read_struct
from gradetui.items import Item
from gradetui.labels import PassFail

STARTER = Path(__file__).parents[2] / "starter"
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
