"""`judge` with a trivial grader, and against a loopback server that takes 200 ms a call."""

import asyncio
import json
import re
import threading

from benchmarks.bench import by_size, command_for
from benchmarks.data import SHORT
from benchmarks.measure import Job, gradetui, timed_inside
from benchmarks.tables import Target

MOST_CALLS, CONCURRENCY, DELAY, TARGET = 1000, 50, 0.2, 1.25
BODY = json.dumps(
    {
        "model": "scripted",
        "content": [{"type": "text", "text": '{"reasoning": "Scripted.", "verdict": "pass"}'}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 300, "output_tokens": 20},
    }
)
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
    env = {"ANTHROPIC_BASE_URL": start_server(), "ANTHROPIC_API_KEY": "unused"}

    def judge(project, options):
        command = gradetui(f"judge work --judge {options}")
        return Job(command, project.folder, project.session("plain"), env=env)

    def jobs(project):
        return {"`judge`, a trivial grader": judge(project, "grader.yaml")}

    yield by_size("Judging", bench.at_each_size(jobs))

    calls = min(MOST_CALLS, max(bench.sizes))
    project = bench.project(calls, SHORT)
    (project.folder / "llm.yaml").write_text("model: scripted")
    whole, sdk = bench.time(
        {
            "judge": judge(project, f"llm.yaml --concurrency {CONCURRENCY}"),
            "sdk": Job(timed_inside("pass", "import anthropic"), project.folder, times_itself=True),
        }
    ).values()
    work, ideal = f"`judge`, {CONCURRENCY} calls at once, less the SDK's import", calls * DELAY
    bench.targets.append(
        Target(work, calls, whole.seconds - sdk.seconds, "the ideal", ideal / CONCURRENCY, TARGET)
    )


if __name__ == "__main__":
    command_for(judging=report)()
