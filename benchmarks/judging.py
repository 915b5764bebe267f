"""`judge` and `align`, and each provider against a loopback server that takes 200 ms a call."""

from benchmarks import model_server
from benchmarks.data import SHORT, Shape, write_table
from benchmarks.tables import Target, grid

MOST_CALLS, CONCURRENCY, DELAY, TARGET = 1000, 50, 0.2, 1.25
# Each provider's SDK, and what else its judge file needs.
_PROVIDERS = {
    "anthropic": ("anthropic", ""),
    "openai": ("openai", ""),
    "azure": ("openai", ""),
    "bedrock": ("anthropic", "region: us-east-1"),
    "vertex": ("anthropic", "region: global\nproject: scripted"),
}
# A judge with a `base_url` looks for no login. These make sure that no SDK does.
_NO_CLOUD_LOGIN = {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}
_NOTHING_HELPED = 1


def _judge_file(project, provider, delay):
    text = f"provider: {provider}\nmodel: scripted\nbase_url: {model_server.url(delay)}\n"
    return project.file(f"{provider}.yaml", text + _PROVIDERS[provider][1])


def _jobs(project):
    job, model = project.job, _judge_file(project, "anthropic", delay=0)
    scores = ({"id": r["id"], "verdict": 2 if r["judge"] == "pass" else 1} for r in project.rows())
    write_table(project.folder / "scores.csv", scores)
    scoring = "import verdicts work scores.csv --judge scored --model m --pass-if '>=1'"
    scored = project.prepare(scoring, project.session("labelled"), keep_as="scored")
    opened = project.prepare("review work --open 100", scored, keep_as="opened")
    grading, plain = "judge work --judge grader.yaml", project.session("plain")
    project.prepare(grading, plain, keep_as="graded")
    (project.folder / ".gradetui").rename(project.folder / "prepared/cache")
    return {
        "`judge`, a trivial grader": job(grading, plain),
        "`judge`, every verdict from the cache": job(grading, plain, cache="prepared/cache"),
        "`align`, a cut-off": job("align work --judge scored", opened),
        "`align`, a model that answers at once": job(
            f"align work --judge {model} --out out/aligned.yaml",
            opened,
            exits=(0, _NOTHING_HELPED),
            env=_NO_CLOUD_LOGIN,
        ),
    }


def _provider_target(bench, project, provider):
    words = f"judge work --judge {_judge_file(project, provider, DELAY)}"
    jobs = {
        "whole": project.job(
            f"{words} --concurrency {CONCURRENCY}", project.session("plain"), env=_NO_CLOUD_LOGIN
        ),
        "sdk": project.statement(f"import {_PROVIDERS[provider][0]}"),
    }
    whole, sdk = bench.time(jobs).values()
    work = f"`judge` through {provider}, less the SDK's import"
    ideal = project.shape.count * DELAY / CONCURRENCY
    return Target(work, project.shape, whole.seconds - sdk.seconds, "the ideal", ideal, TARGET)


def report(bench):
    yield grid("Judging", bench.at_each_size(_jobs))
    project = bench.project(Shape(min(MOST_CALLS, bench.sizes[-1]), SHORT))
    bench.targets += [_provider_target(bench, project, provider) for provider in _PROVIDERS]
