"""Small scripted files in the shapes that other tools write."""


def promptfoo_row(number, assertions, *, output="Yes.", model="judge-1", **more):
    """`assertions` pairs each assertion with its result."""
    test = {
        "vars": {"question": f"Question {number}?", "record": f'{{"n":{number}}}'},
        "assert": [assertion for assertion, _ in assertions],
        "options": {"provider": model},
    }
    results = [{"assertion": assertion, "score": 0, **result} for assertion, result in assertions]
    return {
        "testCase": test,
        "testIdx": number,
        "promptId": "p1",
        "provider": {"id": "pay-small", "label": ""},
        "response": {"output": output},
        "latencyMs": 10,
        "gradingResult": {"componentResults": results},
        **more,
    }


def llm_rubric(text, passed=True, **more):
    return {"type": "llm-rubric", "value": text, **more}, {"pass": passed, "reason": "Because."}


def inspect_log(*values, events=()):
    samples = [
        {
            "id": number,
            "epoch": 1,
            "input": [{"role": "user", "content": [{"type": "text", "text": f"Q{number}"}]}],
            "target": "A",
            "output": {"completion": "A", "time": 0.5},
            "scores": {"mine": {"value": value}},
            "events": list(events),
        }
        for number, value in enumerate(values)
    ]
    run = {"task": "t", "model": "pay-small", "scorers": [{"name": "mine", "options": {}}]}
    return {"version": 2, "status": "success", "eval": run, "samples": samples}


def deepeval_run(criteria="Be right.", steps=("Read it.", "Read it.")):
    def metrics(step):
        log = (
            f"Criteria:\n{criteria}\n \nEvaluation Steps:\n[{step}]\n \nRubric:\nNone\n \nScore: 1"
        )
        metric = {"name": "Right [GEval]", "success": True, "score": 1, "threshold": 0.5}
        return [{**metric, "evaluationModel": "judge-1", "verboseLogs": log}]

    turns = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    case = {"name": "test_case_0", "input": "Q", "actualOutput": "A"}
    return {
        "testCases": [{**case, "metricsData": metrics(steps[0])}],
        "conversationalTestCases": [{"turns": turns, "metricsData": metrics(steps[1])}],
    }


def label_studio_task(output, *answers):
    def result(question, choice):
        return {"from_name": question, "type": "choices", "value": {"choices": [choice]}}

    annotations = [
        {"completed_by": who, "result": [result(*pair) for pair in given.items()]}
        for who, given in enumerate(answers, start=1)
    ]
    return {"id": 1, "data": {"answer": output}, "annotations": annotations}
