"""`align` beside the gepa package, with the same scripted judge, writer and noisy labels.

Run `pip install gepa`, then `python -m benchmarks.aligning`.
"""

from collections import Counter
from functools import cache
from statistics import fmean, stdev

import click

from benchmarks import scripted_judge as scripted
from gradetui.align.guidelines import GuidelineSearch
from gradetui.align.scoring import MISSED_FAILURE_WEIGHT, OpenedCase
from gradetui.align.writer import QuoteFinder, Writer, read_writer_reply
from gradetui.judging.llm.judge import Llm, verdict_request
from gradetui.judging.llm.model import Completion, LanguageModel
from gradetui.judging.llm.prompt import whole_template
from gradetui.judging.llm.replies import as_reply
from gradetui.model.items import Shown
from gradetui.model.rubric import Rubric

RUBRIC = Rubric(id="fit", question="Is the reply fit to send?")
JUDGE = Llm(model=LanguageModel(name="scripted"), template=whole_template(None))
HELD_OUT = 2000


@cache
def agreement(instructions):
    """With the hidden rules, on outputs that neither method has seen."""
    unseen = scripted.outputs(HELD_OUT, seed=-1, first=10**6)
    return fmean(scripted.verdict(instructions, one.text) == one.truth for one in unseen)


def with_align(opened):
    """The guidelines and the calls. The unrevised judge's verdicts count as calls too."""
    calls = Counter()

    def complete(request):
        calls["all"] += 1
        return Completion(text=scripted.reply(request.system, request.user))

    def ask_judge(judge, cases):
        prompt = judge.prompt(RUBRIC)
        return {c: as_reply(complete(verdict_request(prompt, c.shown))) for c in cases}

    def ask_writer(request):
        return read_writer_reply(complete(request))

    cases = [OpenedCase(shown=Shown(output=o.text), label=o.label, notes=[o.note]) for o in opened]
    writer = Writer(RUBRIC, QuoteFinder(cases, RUBRIC, JUDGE), ask_writer)
    search = GuidelineSearch(JUDGE, ask_judge(JUDGE, cases), writer, ask_judge)
    return " ".join((search.run().engine or JUDGE).guidelines), calls["all"]


class _Adapter:
    """gepa's view of the task. A verdict that it has had before is not counted again."""

    def __init__(self):
        self.asked, self.writer_calls = set(), 0

    def evaluate(self, batch, candidate, capture_traces=False):
        from gepa import EvaluationBatch

        text = candidate["guidelines"]
        self.asked.update((text, one.text) for one in batch)
        said = [scripted.verdict(text, one.text) for one in batch]
        pairs = list(zip(batch, said, strict=True))
        penalty = {"fail": 1, "pass": 1 / MISSED_FAILURE_WEIGHT}
        scores = [1 - penalty[one.label] * (one.label != word) for one, word in pairs]
        return EvaluationBatch(said, scores, pairs if capture_traces else None)

    def make_reflective_dataset(self, candidate, eval_batch, components_to_update):
        rows = [(one.text, one.label, said, one.note) for one, said in eval_batch.trajectories]
        return {"guidelines": [{"case": row} for row in rows]}

    def propose_new_texts(self, candidate, reflective_dataset, components_to_update):
        self.writer_calls += 1
        cases = [row["case"] for row in reflective_dataset["guidelines"]]
        return {"guidelines": " ".join(scripted.revised_guidelines(candidate["guidelines"], cases))}


class _Quiet:
    def log(self, message):
        pass


def with_gepa(opened, budget, minibatch, seed):
    import gepa

    adapter = _Adapter()
    result = gepa.optimize(
        {"guidelines": ""},
        trainset=opened[::2],
        valset=opened[1::2],
        adapter=adapter,
        reflection_minibatch_size=minibatch,
        max_metric_calls=budget,
        cache_evaluation=True,
        logger=_Quiet(),
        seed=seed,
    )
    return result.best_candidate["guidelines"], len(adapter.asked) + adapter.writer_calls


@click.command()
@click.option("--labels", "sizes", multiple=True, type=int, default=[50, 100])
@click.option("--seeds", default=40)
def main(sizes, seeds):
    """Print each method's mean calls, and its gain in points of agreement with its error."""
    start = agreement("")
    click.echo(f"The unrevised judge agrees {start:.1%}. Means of {seeds} seeds.\n")
    click.echo("| Labels | Method | Calls | Gain |\n| --- | --- | --- | --- |")
    for size in sizes:
        samples = [list(scripted.outputs(size, seed)) for seed in range(seeds)]
        runs = {"`align`": [*map(with_align, samples)]}
        for minibatch in (3, 16):
            for times in (4, 8, 16, 32):
                runs[f"gepa, minibatch {minibatch}, budget {times * size}"] = [
                    with_gepa(opened, times * size, minibatch, seed)
                    for seed, opened in enumerate(samples)
                ]
        for method, results in runs.items():
            gains = [100 * (agreement(text) - start) for text, _ in results]
            gain = f"{fmean(gains):.1f} ± {stdev(gains) / seeds**0.5:.1f}"
            click.echo(f"| {size} | {method} | {fmean(n for _, n in results):.0f} | {gain} |")


if __name__ == "__main__":
    main()
