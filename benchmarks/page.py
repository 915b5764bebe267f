"""A pack as a page: writing it, and opening it in Chromium where that is installed."""

import shutil
import time

from benchmarks.measure import run
from benchmarks.tables import grid, milliseconds

_PACK = "pack work --reviewer scripted --count 100"


def _jobs(project):
    job = project.job(f"{_PACK} --out out/pack.html", project.session("plain"))
    return {"`pack`, 100 in a page": job}


def _seconds_to_open(file, chromium, runs):
    """From following the file's address, in a running browser, to the question of who grades."""
    from playwright.sync_api import sync_playwright

    times = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        for _ in range(runs):
            page = browser.new_page()
            began = time.perf_counter()
            page.goto(file.as_uri())
            page.wait_for_selector("#known")
            times.append(time.perf_counter() - began)
    return min(times)


def report(bench):
    timings = bench.at_each_size(_jobs)
    yield grid("The page", timings)
    if chromium := shutil.which("chromium"):
        shape = list(timings)[-1]
        project = bench.project(shape)
        run(*_jobs(project).values())
        seconds = _seconds_to_open(project.folder / "out/pack.html", chromium, bench.runs)
        yield grid("In Chromium", {shape: {"Opening that page": seconds}}, cell=milliseconds)
