"""A report as JUnit XML, with one test for each layer or case."""

from xml.etree import ElementTree

from edgedl.support.text import printable
from edgedl.verifier.report import Verification


def junit_xml(report: Verification) -> bytes:
    problems = {f.name: (f.problem, report.rerun(f)) for f in reversed(report.failures)}
    if not report.checks:
        problems["verify"] = (report.verdict(), "")
    names = dict.fromkeys([*report.tally, *problems])
    totals = {"tests": str(len(names)), "failures": str(len(problems)), "errors": "0"}
    root = ElementTree.Element("testsuites", totals)
    suite = _add(root, "testsuite", name=f"edgedl verify on {report.device}", **totals)
    for name in names:
        test = _add(suite, "testcase", name=name, classname="edgedl.verify")
        if name in problems:
            problem, rerun = problems[name]
            _add(test, "failure", f"{problem}\nrerun: {rerun}", message=problem)
    _add(suite, "system-out", str(report))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))


def _add(
    parent: ElementTree.Element, tag: str, text: str = "", /, **attributes: str
) -> ElementTree.Element:
    """XML cannot hold control characters even as references, so they are spelled out."""
    child = ElementTree.SubElement(parent, tag, {k: printable(v) for k, v in attributes.items()})
    child.text = printable(text)
    return child
