"""A loopback server that answers as every provider does, with scripted replies."""

import asyncio
import json
import re
import threading
from functools import cache, partial

_VERDICT = {"explanation": "Scripted.", "verdict": "pass"}
_GUIDELINES = {"changes": [{"guideline": "Fail a reply that guesses."}]}


def _response(reply):
    """A Messages response and a chat completion in one."""
    text = json.dumps(reply)
    body = json.dumps(
        {
            "model": "scripted",
            "content": [{"type": "text", "text": text}],
            "stop_reason": "end_turn",
            "choices": [{"message": {"content": text}, "finish_reason": "stop"}],
            "usage": {"input_tokens": 300, "output_tokens": 20},
        }
    )
    head = f"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {len(body)}"
    return f"{head}\r\n\r\n{body}".encode()


async def _answer(delay, reader, writer):
    try:
        while head := await reader.readuntil(b"\r\n\r\n"):
            body = await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
            await asyncio.sleep(delay)
            writer.write(_response(_GUIDELINES if b"doubtful_cases" in body else _VERDICT))
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


@cache
def url(delay):
    """The address of a server that takes `delay` seconds a call. It starts when first asked for."""
    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(partial(_answer, delay), "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
