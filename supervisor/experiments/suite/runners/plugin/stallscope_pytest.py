"""Says on stderr what pytest does, and leaves out the tests that an earlier start has run.

It runs in the user's Python, so it imports nothing of ours and keeps to old syntax.
"""

import hashlib
import json
import os
import re
from typing import Any

import pytest

_STDERR = os.dup(2)  # This is imported before pytest captures it.
_LINES, _WIDTH = 100, 300
_controller = False
_reports: Any = {}


def _key(nodeid: str) -> str:
    """A name may hold a secret, and is then hidden before it is read."""
    return str(int(hashlib.sha256(nodeid.encode(errors="replace")).hexdigest()[:12], 16))


def _say(*events: Any) -> None:
    for event in events:
        data = ("@stallscope " + json.dumps(event) + "\n").encode()
        while data:
            data = data[os.write(_STDERR, data) :]


def _end(nodeid: str, reports: Any) -> None:
    key, failed = _key(nodeid), [report for report in reports if report.failed]
    outcome, said = "skipped" if any(report.skipped for report in reports) else "passed", ""
    for report in failed[:1]:
        lines = report.longreprtext.splitlines()
        crash = getattr(report.longrepr, "reprcrash", None)
        outcome, said = "failed", crash.message if crash else re.sub("^E +", "", "".join(lines[-1:]))
        lines = (report.capstdout + report.capstderr).splitlines()[-_LINES // 2 :] + lines[-_LINES:]
        _say(*(["said", key, line[:_WIDTH]] for line in lines))
    seconds = sum(getattr(report, "duration", 0) for report in reports)
    _say(["end", key, outcome, seconds, said.partition("\n")[0][:_WIDTH]])


@pytest.hookimpl(trylast=True)
def pytest_sessionstart(session: Any) -> None:
    global _controller
    _controller = session.config.pluginmanager.hasplugin("dsession")
    _say(["root", str(session.config.rootdir)])


def pytest_collectstart(collector: Any) -> None:
    if isinstance(collector, pytest.File):
        _say(["collecting", collector.nodeid])


def pytest_exception_interact(call: Any, report: Any) -> None:
    """Tests that fail in one fixture or helper have one fault."""
    codes = [entry.frame.code.raw for entry in call.excinfo.traceback]
    own = [
        code for code in codes if not re.search(r"/(site|dist)-packages/|/lib/python|^<", code.co_filename)
    ]
    for code in own[-1:]:
        _say(["place", _key(report.nodeid), f"{code.co_name} ({os.path.basename(code.co_filename)})"])


def pytest_collectreport(report: Any) -> None:
    if report.failed and not _controller:
        _say(["start", _key(report.nodeid), report.nodeid, None])
        _end(report.nodeid, [report])


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: Any, items: Any) -> None:
    if "STALLSCOPE_TESTS_DONE" in os.environ:
        with open(os.environ["STALLSCOPE_TESTS_DONE"]) as file:
            done = set(file.read().split())
        config.hook.pytest_deselected(items=[item for item in items if _key(item.nodeid) in done])
        items[:] = [item for item in items if _key(item.nodeid) not in done]


def pytest_collection_finish(session: Any) -> None:
    if getattr(session.config, "workerinput", {}).get("workerid", "gw0") == "gw0":
        _say(*(["collected", _key(item.nodeid), item.nodeid] for item in session.items))


def pytest_runtest_logstart(nodeid: str) -> None:
    if not _controller:
        _say(["start", _key(nodeid), nodeid, os.getpid()])


def pytest_runtest_logreport(report: Any) -> None:
    if not _controller:
        _reports.setdefault(report.nodeid, []).append(report)
    elif report.when == "???":  # xdist's word for a test whose worker died
        _say(["end", _key(report.nodeid), "crashed", 0, ""])


def pytest_runtest_logfinish(nodeid: str) -> None:
    # A test that is cut short has no report of its call, and has not passed.
    reports = _reports.pop(nodeid, [])
    if any(report.when == "call" or not report.passed for report in reports):
        _end(nodeid, reports)
