"""The verdict on a whole run, as each file of the report tells it."""

import json
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from gpuconform.engine.registry import requirements
from gpuconform.report import badge, junit, markdown, text
from gpuconform.report.terminal import Terminal

GREEN = "#1a7f37"
EXPECTED = "expected-failures.GANG-02 = 'known'"
EXPECTED_CRASH = "expected-failures.'gang-02:crash' = 'known'"
EXPECTED_CASE = "expected-failures.'GANG-01/one-gpu-each' = 'known'"
NASTY = "<b>x</b> ]]> \x1b[2J\x00\u202e ``` | [a](http://a.example) ![b](c) www.a.example\n# head"
RUNS = {
    "all-passed": ({}, {}, "conformant", 0),
    "a-should-failed": ({"GANG-09": "failed"}, {}, "conformant", 0),
    "a-should-is-inconclusive": ({"GANG-09": "inconclusive"}, {}, "conformant", 0),
    "a-should-crashed": ({"GANG-09": "crash"}, {}, "not conformant", 1),
    "a-crash-under-a-waiver": ({"GANG-02": "crash"}, {"more": EXPECTED}, "not conformant", 1),
    "a-waived-crash": ({"GANG-02": "crash"}, {"more": EXPECTED_CRASH}, "not conformant", 0),
    "a-failure-under-a-crashs-waiver": ({"GANG-02": "failed"}, {"more": EXPECTED_CRASH}, "not conformant", 1),
    "a-waived-case": ({"GANG-01/one-gpu-each": "failed"}, {"more": EXPECTED_CASE}, "not conformant", 0),
    "another-case-too": ({"GANG-01": "failed"}, {"more": EXPECTED_CASE}, "not conformant", 1),
    "another-case-did-not-run": (
        {"GANG-01": "not-run", "GANG-01/one-gpu-each": "failed"},
        {"more": EXPECTED_CASE},
        "not conformant",
        3,
    ),
    "a-must-failed": ({"GANG-02": "failed"}, {}, "not conformant", 1),
    "expected-failure": ({"GANG-02": "failed"}, {"more": EXPECTED}, "not conformant", 0),
    "inconclusive": ({"GANG-02": "inconclusive"}, {}, "no verdict", 3),
    "not-staged": ({"GANG-02": "not-run"}, {}, "no verdict", 3),
    "not-selected": ({}, {"skip": ["GANG-09"]}, "partial run", 0),
    "interrupted": ({"GANG-02": None}, {"interrupted": True}, "partial run", 3),
}


@pytest.mark.parametrize("name", RUNS)
def test_every_file_agrees_and_only_a_whole_clean_run_is_conformant(write, tmp_path, name):
    verdicts, more, word, status = RUNS[name]
    write(verdicts, **more)
    files = {path.name: path.read_text() for path in (tmp_path / "out").iterdir()}
    data, suites = json.loads(files["report.json"]), ElementTree.fromstring(files["junit.xml"])
    assert (data["conformant"], data["exit_status"]) == (word == "conformant", status)
    assert f"<title>acme 2.3: {word}</title>" in files["report.html"]
    assert files["summary.md"].startswith(f"## acme 2.3: {word}\n")
    assert suites.find(".//property[@name='verdict']").get("value") == word
    assert (GREEN in files["badge.svg"], "conformant" in files["badge.svg"]) == (word == "conformant",) * 2
    assert int(suites.get("failures")) + int(suites.get("errors")) == bool(status)


def test_report_names_what_the_verdicts_rest_on(write, tmp_path):
    report = write(more="timing.deadline = 33")
    for name in ("report.html", "summary.md", "junit.xml"):
        content = (tmp_path / "out" / name).read_text()
        assert all(fact in content for fact in ("acme 2.3", report.kit_version, "v1.34.3", "deadline 33 s")), name
    assert "- Seed: 7\n" in (tmp_path / "out/summary.md").read_text()


def test_a_conformant_run_does_not_hide_a_failed_should(write, tmp_path):
    last_line = text.summary(write({"GANG-09": "failed"}), tmp_path).splitlines()[-1]
    features = [each.feature for each in requirements().values() if each.area == "gang"]
    judged, total = features.count("core"), len(features)
    assert last_line.endswith(f"Conformant. 1 SHOULD failed. Judged: gang {judged} of {total}.")
    assert f"conformant: gang {judged}/{total}" in (tmp_path / "out/badge.svg").read_text()


def test_interrupted_run_keeps_its_results_and_the_rest_is_not_run(write):
    verdicts = {each.requirement: each.verdict for each in write({"GANG-02": None}, interrupted=True).results}
    assert (verdicts["GANG-01"], verdicts["GANG-02"], verdicts["SET-01"]) == ("passed", "not-run", "unsupported")


def test_expected_failure_that_passes_is_reported(write, tmp_path):
    report = write(more=EXPECTED)
    warning = "GANG-02 is listed as an expected failure, but passed."
    assert report.stale_expected_failures == ["GANG-02"]
    assert warning in text.summary(report, tmp_path)
    assert all(warning in (tmp_path / "out" / name).read_text() for name in ("report.html", "summary.md"))
    assert write({"GANG-02": "not-run"}, more=EXPECTED).stale_expected_failures == []


def test_a_waived_case_is_stale_although_another_fails(write):
    report = write({"GANG-01/two-gpus-each": "failed"}, more=EXPECTED_CASE)
    assert (report.stale_expected_failures, report.exit_status) == (["GANG-01/one-gpu-each"], 1)


def test_junit_has_a_case_for_each_requirement(write):
    report = write({"GANG-02": "failed", "GANG-03": "inconclusive", "GANG-04": "failed"}, more=EXPECTED)
    top = ElementTree.fromstring(junit.render(report))
    cases = {case.get("name"): [child.tag for child in case] for case in top.iter("testcase")}
    assert [cases[f"GANG-0{n}"] for n in (1, 2, 3, 4)] == [[], ["skipped"], ["error"], ["failure"]]
    assert (top.get("tests"), top.get("failures"), top.get("errors")) == (str(len(report.results)), "1", "1")
    assert "GANG-04 was broken." in top.find(".//failure").text


def test_markup_and_escapes_stay_text(real, capsys):
    report, out = real
    report.implementation.name = report.problem = report.kubernetes_version = NASTY
    for result in report.results:
        result.message = result.summary = result.repeat = result.feature = NASTY
    Terminal(out).finish(report)
    outputs = [capsys.readouterr().out, junit.render(report), markdown.render(report), badge.render(report)]
    for output in outputs:
        assert not set(output) & set("\x1b\x00\u202e")
    assert "<b>x</b> ]]> \\x1b[2J" in outputs[0]
    for xml in (outputs[1], outputs[3]):
        top = ElementTree.fromstring(xml)
        assert "<b>x</b> ]]> \\x1b[2J" in "".join(top.itertext())
    html = MarkdownIt("commonmark").enable("table").render(outputs[2])
    tags = {each.tag for each in ElementTree.fromstring(f"<p>{html}</p>").iter()}
    assert tags == {"p", "h2", "h3", "ul", "li", "pre", "code", "table", "thead", "tbody", "tr", "th", "td"}


def test_summary_of_many_long_failures_fits_a_jobs_page(write):
    report = write(dict.fromkeys((each.requirement for each in write().results), "failed"))
    for result in report.results:
        result.message = "\U0001f600" * 20_000
    summary = markdown.render(report)
    assert len(summary.encode()) < 1 << 20
    assert summary.endswith(f"{len(report.results) - 50} more are in report.html.\n")


def test_what_a_pass_leaves_open_is_in_the_summary(write, tmp_path):
    report = write()
    report.results[0].scenarios[0].tries[0].message = "The fault was never met."
    assert "but: The fault was never met." in text.summary(report, tmp_path)
