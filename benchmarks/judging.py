"""`gradetui judge` against a loopback server that takes 200 ms a call, and a trivial grader.

    python benchmarks/judging.py [--runs 3] [--folder DIR]

The target for 1,000 items at concurrency 50 is 1.25 times the ideal 4 s, plus the time that the
SDK takes to import. Exits 1 if the median misses it.
"""

import asyncio
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from statistics import median

import click

from gradetui.items import Item
from gradetui.rubric import Rubric
from gradetui.store.items import add_items
from gradetui.store.rubrics import add_rubric
from gradetui.store.session import create_session, new_settings

ITEMS, CONCURRENCY, DELAY, TARGET = 1000, 50, 0.2, 1.25
GRADER_ITEMS = 100_000
BODY = json.dumps(
    {
        "model": "scripted",
        "content": [{"type": "text", "text": '{"reasoning": "Scripted.", "verdict": "pass"}'}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 300, "output_tokens": 20},
    }
)
REPLY = f"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {len(BODY)}\r\n\r\n"
TIME_IMPORT = (
    "import time; t = time.perf_counter(); import anthropic; print(time.perf_counter() - t)"
)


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


def seconds_to_judge(folder, count, judge, url, *options):
    path = Path(tempfile.mkdtemp(dir=folder)) / "run.db"
    with create_session(path, new_settings(seed=1)) as session:
        add_rubric(session, Rubric(id="status", question="Is the status reported correctly?"))
        add_items(
            session,
            (
                Item(id=str(n), case=str(n), input=f"Is invoice {n} paid?", output="Not yet.")
                for n in range(count)
            ),
        )
    command = [sys.executable, "-m", "gradetui", "judge", path, "--judge", folder / judge, *options]
    env = os.environ | {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "unused"}
    began = time.perf_counter()
    subprocess.run(command, env=env, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


@click.command()
@click.option("--runs", default=3)
@click.option("--folder", type=click.Path(exists=True, file_okay=False))
def main(runs, folder):
    url, imports, totals = start_server(), [], []
    with tempfile.TemporaryDirectory(dir=folder) as name:
        work = Path(name)
        (work / "llm.yaml").write_text("model: scripted")
        (work / "grader.yaml").write_text("python: grader.py")
        (work / "grader.py").write_text("def get_assert(output, context): return True")
        for _ in range(runs):
            imports.append(float(subprocess.check_output([sys.executable, "-c", TIME_IMPORT])))
            totals.append(
                seconds_to_judge(work, ITEMS, "llm.yaml", url, f"--concurrency={CONCURRENCY}")
            )
        graded = seconds_to_judge(work, GRADER_ITEMS, "grader.yaml", url)
    ideal = ITEMS * DELAY / CONCURRENCY
    ratio = (median(totals) - median(imports)) / ideal
    click.echo(
        f"{ITEMS:,} calls at concurrency {CONCURRENCY}: {median(totals):.2f} s, of which the SDK's "
        f"import is {median(imports):.2f} s. That is {ratio:.2f}x the ideal (target {TARGET}x)."
    )
    click.echo(f"{GRADER_ITEMS:,} items through a trivial Python grader: {graded:.2f} s.")
    sys.exit(ratio > TARGET)


if __name__ == "__main__":
    main()
