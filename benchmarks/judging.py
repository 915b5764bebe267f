"""`judge` with a trivial grader, and through each provider to a server that takes 200 ms."""

import asyncio
import json
import re
import threading

from benchmarks.bench import by_size, command_for
from benchmarks.data import SHORT
from benchmarks.measure import Job, gradetui, timed_inside
from benchmarks.tables import Target

MOST_CALLS, CONCURRENCY, DELAY, TARGET = 1000, 50, 0.2, 1.25
VERDICT = '{"explanation": "Scripted.", "verdict": "pass"}'
BODY = json.dumps(  # a Messages response and a chat completion in one
    {
        "model": "scripted",
        "content": [{"type": "text", "text": VERDICT}],
        "stop_reason": "end_turn",
        "choices": [{"message": {"content": VERDICT}, "finish_reason": "stop"}],
        "usage": {"input_tokens": 300, "output_tokens": 20},
    }
)
# Each provider's SDK, and what else its judge file needs.
PROVIDERS = {
    "anthropic": ("anthropic.resources.messages", ""),
    "openai": ("openai.resources.chat", ""),
    "azure": ("openai.resources.chat", ""),
    "bedrock": ("anthropic.resources.messages", "region: us-east-1"),
    "vertex": ("anthropic.resources.messages", "region: global\nproject: scripted"),
}
REPLY = f"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {len(BODY)}\r\n\r\n"


async def answer(reader, writer):
    try:
        while head := await reader.readuntil(b"\r\n\r\n"):
            await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
            await asyncio.sleep(DELAY)
            writer.write((REPLY + BODY).encode())
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


def start_server():
    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(answer, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"


def report(bench):
    url = start_server()

    def judge(project, options):
        command = gradetui(f"judge work --judge {options}")
        return Job(command, project.folder, project.session("plain"))

    def jobs(project):
        return {"`judge`, a trivial grader": judge(project, "grader.yaml")}

    yield by_size("Judging", bench.at_each_size(jobs))

    calls = min(MOST_CALLS, max(bench.sizes))
    project = bench.project(calls, SHORT)
    ideal = calls * DELAY / CONCURRENCY
    for name, (module, more) in PROVIDERS.items():
        file = project.folder / f"{name}.yaml"
        file.write_text(f"provider: {name}\nmodel: scripted\nbase_url: {url}\n{more}")
        loading = Job(timed_inside("pass", f"import {module}"), project.folder, times_itself=True)
        timed = {
            "judge": judge(project, f"{file.name} --concurrency {CONCURRENCY}"),
            "sdk": loading,
        }
        whole, sdk = bench.time(timed).values()
        work = f"`judge` through {name}, {CONCURRENCY} calls at once, less the SDK's import"
        seconds = whole.seconds - sdk.seconds
        bench.targets.append(Target(work, calls, seconds, "the ideal", ideal, TARGET))


if __name__ == "__main__":
    command_for(judging=report)()
