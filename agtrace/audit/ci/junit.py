"""JUnit XML: a test case for each finding, and one for each name of run that has none."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from agtrace.audit.ci.report import Item, Report
from agtrace.printable import printable


def render(report: Report) -> str:
    items, problems = report.items(), report.checked.problems()
    quiet = sorted({*report.checked.names()} - report.checked.faulty_names)
    totals = {
        "name": "agtrace",
        "tests": str(len(items) + len(quiet) + len(problems)),
        "failures": str(sum(item.fails for item in items)),
        "errors": str(len(problems)),
    }
    suites = Element("testsuites", totals)
    suite = SubElement(suites, "testsuite", totals, skipped="0")
    for item in items:
        _add_finding(suite, item, report)
    for name in quiet:
        SubElement(suite, "testcase", classname="agtrace", name=printable(name))
    for problem in map(printable, problems):
        case = SubElement(suite, "testcase", classname="agtrace.unreadable", name=problem)
        SubElement(case, "error", message=problem)
    if notes := report.blind_spots():
        SubElement(suite, "system-out").text = printable("\n".join(notes))
    indent(suites)
    # As ASCII it is valid UTF-8 whatever the encoding of standard output is.
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(suites, "us-ascii").decode()}'


def _add_finding(suite: Element, item: Item, report: Report) -> None:
    finding = item.finding
    name = f"{finding.subject} ({', '.join(finding.agents)}) {finding.id}"
    case = SubElement(suite, "testcase", classname=f"agtrace.{finding.kind}", name=printable(name))
    if place := report.place(finding.location, item.run):
        case.attrib |= {"file": printable(str(place.path)), "line": str(place.line)}
    if item.fails:
        detail = SubElement(case, "failure", type=finding.kind, message=printable(finding.message))
    else:
        detail = SubElement(case, "system-out")
    detail.text = printable(item.text)
