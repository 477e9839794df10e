"""JUnit XML: one test case for each requirement. It has a failure or an error exactly when the exit status is not 0."""

from xml.etree import ElementTree

from gpuconform.judge.evidence import shortened
from gpuconform.judge.results import Result
from gpuconform.judge.verdicts import Verdict
from gpuconform.report.model import Report
from gpuconform.report.text import explain, facts, name_of, one_line, printable, standing


def render(report: Report) -> str:
    top = ElementTree.Element("testsuites", name="gpuconform")
    suite = ElementTree.SubElement(top, "testsuite", name=name_of(report), time=f"{report.seconds:g}")
    suite.set("timestamp", report.started.removesuffix("+00:00"))
    properties = ElementTree.SubElement(suite, "properties")
    for name, value in {"Verdict": standing(report)[0], **facts(report)}.items():
        ElementTree.SubElement(properties, "property", name=name.lower(), value=one_line(value))
    suite.extend([_case(result) for result in report.results])
    if report.problem or (report.exit_status and not [*suite.iter("failure"), *suite.iter("error")]):
        # An interrupted or empty run must not look green.
        case = ElementTree.SubElement(suite, "testcase", classname="gpuconform", name="the run")
        ElementTree.SubElement(case, "error", message=standing(report)[1]).text = printable(report.problem)
    for key, tag in {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}.items():
        for element in (top, suite):
            element.set(key, str(len(list(suite.iter(tag)))))
    ElementTree.indent(top)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(top, encoding="unicode") + "\n"


def _case(result: Result) -> ElementTree.Element:
    seconds = sum(each.seconds for scenario in result.scenarios for each in scenario.tries)
    classname = one_line(f"{result.area or 'own'}.{result.feature}")
    case = ElementTree.Element("testcase", classname=classname, name=result.requirement, time=f"{seconds:.3f}")
    if result.verdict != Verdict.PASSED:
        tag = "failure" if result.fails_the_run else "error" if result.leaves_the_run_open else "skipped"
        message = shortened(one_line(f"{result.level} {result.verdict}: {result.message}"), 500)
        ElementTree.SubElement(case, tag, message=message).text = explain(result)
    return case
