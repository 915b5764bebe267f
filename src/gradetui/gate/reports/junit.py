"""A decision as JUnit XML. It has a failure or an error exactly when the gate is closed."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from gradetui.gate.decision import CriterionResult, Decision
from gradetui.gate.reports import view
from gradetui.model.text import visible


def junit(decision: Decision) -> str:
    root = Element("testsuites", name="gradetui")
    stamp = f"{decision.created_at:%Y-%m-%dT%H:%M:%S}"
    suite = _add(root, "testsuite", name=f"gate: {view.subject(decision)}", timestamp=stamp)
    properties = _add(suite, "properties")
    for title, text in view.provenance(decision):
        _add(properties, "property", name=title.lower(), value=text)
    for result in sorted(decision.criteria, key=lambda result: not result.regressions):
        _add_criterion(suite, result, decision)
    if not any(result.required for result in decision.criteria):
        case = _add(suite, "testcase", classname="gate", name="A required criterion")
        _add(case, "error", message=decision.reason, type="unknown")
    said = [view.regressions(decision), decision.statement, *decision.warnings]
    _add(suite, "system-out", "\n".join(filter(None, said)))
    # Criteria are decided together, so the whole has a time and each of them has none.
    for element in (root, suite, *suite.iter("testcase")):
        element.set("time", "0" if element.tag == "testcase" else f"{decision.seconds:.3f}")
    tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for name, tag in tags.items():
        suite.set(name, str(len(suite.findall(f".//{tag}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add_criterion(suite: Element, result: CriterionResult, decision: Decision) -> None:
    case = _add(suite, "testcase", classname="gate", name=f"{result.id} {result.behaviour}".strip())
    message = f"{view.regressions(result)} {view.explanation(result)}".lstrip()
    lines = [message, *(f"{title}: {text}" for title, text in view.notes(result, decision))]
    lines += [
        f"{finding.item}: {finding.reason}"
        for finding in (*decision.quoted.failures, *decision.quoted.unknowns)
        if finding.criterion == result.id
    ]
    if result.blocks:
        tag = "failure" if result.status == "fail" else "error"
        _add(case, tag, "\n".join(lines), message=message, type=result.status)
        return
    if result.status != "pass":
        _add(case, "skipped", message=f"{result.status}, {result.remark}: {message}")
    _add(case, "system-out", "\n".join(lines))


def _add(parent: Element, tag: str, text: str = "", /, **attributes: str) -> Element:
    element = SubElement(parent, tag, {name: _legal(value) for name, value in attributes.items()})
    element.text = _legal(text) or None
    return element


def _legal(text: str) -> str:
    """XML can hold no control character, and neither of these two."""
    return re.sub("[\ufffe\uffff]", "\ufffd", visible(text))
