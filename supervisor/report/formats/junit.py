"""Any result as JUnit XML.

A failure is the benchmark's doing. An error is ours, the scheduler's or an interruption's: it must not
pass, and it must not be blamed on the benchmark. What could not be judged is skipped.
"""

from xml.etree import ElementTree

from ...model.base import Result
from ...text.terminal import visible
from ..kinds import view_of
from ..words import clip


def _text(text: str) -> str:
    """XML cannot hold these two, nor most control characters, even escaped."""
    return visible(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")


def _add(parent: ElementTree.Element, tag: str, text: str = "", **attributes: str) -> ElementTree.Element:
    element = ElementTree.SubElement(parent, tag, {name: _text(value) for name, value in attributes.items()})
    element.text = _text(text)
    return element


def render(result: Result) -> str:
    cases = list(view_of(result).junit_cases(result))
    statuses = [case.status for case in cases]
    totals = {
        "tests": str(len(cases)),
        "failures": str(statuses.count("failure")),
        "errors": str(statuses.count("error")),
        "time": f"{sum(case.seconds for case in cases):.3f}",
    }
    title = f"stallscope.{result.kind}.{result.name}".rstrip(".")
    root = ElementTree.Element("testsuites", totals)
    suite = _add(root, "testsuite", name=title, skipped=str(statuses.count("skipped")), **totals)
    if result.started_at:
        suite.set("timestamp", _text(result.started_at[:19]))  # the schema allows no offset
    for case in cases:
        element = _add(suite, "testcase", name=case.name, classname=title, time=f"{case.seconds:.3f}")
        if case.metrics:
            properties = _add(element, "properties")
            for metric in case.metrics:
                name = "/".join(filter(None, [metric.phase, metric.name]))
                _add(properties, "property", name=name, value=str(metric.value))
        if case.status == "skipped":
            _add(element, "skipped", message=case.message)
        elif case.status:
            text = "\n".join([case.message, *case.details])
            _add(element, case.status, text, type=case.type, message=clip(case.message, 500))
        if case.output:
            _add(element, "system-out", case.output)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'
