"""Runs a test's set-up, call and teardown and logs no report, so that it can be repeated and its outcome set."""

import functools
from typing import Literal

import pytest


def run_phases(item: pytest.Item, nextitem: pytest.Item | None) -> list[pytest.TestReport]:
    reports = [_run(item, "setup")]
    if reports[0].passed and not item.config.getoption("setuponly", False):
        reports.append(_run(item, "call"))
    is_last = item.session.shouldfail or item.session.shouldstop
    reports.append(_run(item, "teardown", nextitem=None if is_last else nextitem))
    if isinstance(item, pytest.Function):
        item.funcargs.clear()  # the world holds its whole history
    return reports


def collected_again(item: pytest.Item) -> pytest.Item:
    """A test keeps the values of its fixtures, so a second attempt needs a new one."""
    assert isinstance(item, pytest.Function)
    assert isinstance(item.parent, pytest.Module | pytest.Class)
    function = getattr(item.parent.obj, item.originalname)
    made = item.ihook.pytest_pycollect_makeitem(collector=item.parent, name=item.originalname, obj=function)
    fresh: pytest.Item = next(each for each in made if each.name == item.name)
    fresh.own_markers, fresh.stash = item.own_markers, item.stash
    return fresh


def _run(item: pytest.Item, when: Literal["setup", "call", "teardown"], **more: object) -> pytest.TestReport:
    hook = functools.partial(getattr(item.ihook, f"pytest_runtest_{when}"), item=item, **more)
    call = pytest.CallInfo.from_call(hook, when, reraise=(pytest.exit.Exception, KeyboardInterrupt))
    report: pytest.TestReport = item.ihook.pytest_runtest_makereport(item=item, call=call)
    return report
