"""The results of `verify` as text, JSON, JUnit XML and SARIF."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from urllib.parse import quote
from xml.etree import ElementTree

from maskc.cli.driver.verification import Verification
from maskc.cli.reports import records
from maskc.cli.reports.junit import document, element
from maskc.cli.reports.records import Record
from maskc.cli.sources import source_file
from maskc.cli.status import ExitStatus
from maskc.cli.version import VERSION
from maskc.compiler.frontend.diagnostics import render
from maskc.compiler.ir.source import InputError, Location
from maskc.verify.proof.findings import Finding, Status, Topic, worst

_UNEXAMINED = "not examined, since no export uses it and no `check` line names it"
_QUALIFIERS = {Status.CITED: ', from "{}"', Status.TESTED: ", by {}"}


def exit_status(status: Status) -> ExitStatus:
    if status.passes:
        return ExitStatus.OK
    return ExitStatus.UNDECIDED if status is Status.UNPROVEN else ExitStatus.FAILED


def overall(results: Sequence[Verification]) -> ExitStatus:
    if any(result.error for result in results):
        return ExitStatus.USAGE
    return exit_status(worst(f.status for result in results for f in result.findings))


def diagnostic(finding: Finding) -> str:
    """A finding that does not pass, in the form of any other error."""
    return render(InputError(_message(finding), finding.at, finding.hint, finding.notes))


def tally(findings: Iterable[Finding]) -> str:
    counts = Counter(finding.status for finding in findings)
    return ", ".join(f"{counts[status]} {status.value}" for status in Status if counts[status])


def rows(findings: Iterable[Finding]) -> list[str]:
    return [
        f"  {f.status.value:<9}{f}" + _QUALIFIERS.get(f.status, "").format(f.basis)
        for f in findings
    ]


def text(results: Sequence[Verification]) -> str:
    lines = []
    for result in results:
        lines += [result.path, *rows(result.findings)]
        lines += [f"  unseen   {name}: {_UNEXAMINED}" for name in result.unexamined]
        lines += [f"  skipped  {result.skipped}"] if result.skipped else []
        lines += [f"  error    {result.error.message}"] if result.error else []
    findings = [finding for result in results for finding in result.findings]
    for finding in dict.fromkeys(findings):
        lines += [] if finding.status.passes else ["", diagnostic(finding)]
    totals = [f"claims: {tally(findings) or 'none'}"]
    if skipped := sum(bool(result.skipped) for result in results):
        totals.append(f"files skipped: {skipped}")
    if broken := sum(bool(result.error) for result in results):
        totals.append(f"files with errors: {broken}")
    return "\n".join([*lines, "", "; ".join(totals), ""])


def json(results: Sequence[Verification]) -> str:
    files = [
        {
            "file": result.path,
            "status": _file_status(result),
            "reason": str(result.error or result.skipped),
            "claims": [records.finding(finding) for finding in result.findings],
            "unexamined": list(result.unexamined),
        }
        for result in results
    ]
    header: Record = {"format": records.FORMAT, "maskc": VERSION}
    return records.dump(header | {"exit_status": int(overall(results)), "files": files})


def _file_status(result: Verification) -> str:
    if result.error or result.skipped:
        return "error" if result.error else "skipped"
    return worst(finding.status for finding in result.findings).value


def junit(results: Sequence[Verification]) -> str:
    """An unproven claim is a failure too: CI must not show it green."""
    root = ElementTree.Element("testsuites", name="maskc verify")
    for result in results:
        suite = element(root, "testsuite", name=result.path)
        for finding in result.findings:
            case = element(suite, "testcase", classname=result.path, name=str(finding))
            status = finding.status.value
            if finding.status.passes:
                element(case, "system-out", f"{status}: {finding.basis}")
            else:
                element(case, "failure", diagnostic(finding), type=status, message=finding.basis)
        for name in result.unexamined:
            case = element(suite, "testcase", classname=result.path, name=name)
            element(case, "skipped", message=_UNEXAMINED)
        if result.error or result.skipped:
            case = element(suite, "testcase", classname=result.path, name="the whole file")
            if result.error:
                element(case, "error", render(result.error), message=result.error.message)
            else:
                element(case, "skipped", message=result.skipped)
    return document(root)


def sarif(results: Sequence[Verification]) -> str:
    """Lists problems only, as code scanning turns each result into an alert."""
    problems = []
    for result in results:
        problems += [
            _sarif_result(f.topic.value, InputError(_message(f), f.at, f.hint, f.notes), result)
            for f in result.findings
            if not f.status.passes
        ]
        problems += [_sarif_result("input", result.error, result)] if result.error else []
    descriptions = {topic.value: topic.description for topic in Topic}
    descriptions["input"] = "The file is a valid spec"
    rules = [
        {
            "id": id,
            "shortDescription": {"text": text},
            "fullDescription": {"text": f"{text}. An alert means that this was not established."},
            "help": {"text": "Run `maskc verify` on the file for the cause and a hint."},
        }
        for id, text in descriptions.items()
    ]
    skips = [
        {"level": "note", "message": _sarif_message(f"skipped {result.path}: {result.skipped}")}
        for result in results
        if result.skipped
    ]
    run = {
        "tool": {"driver": {"name": "maskc", "version": VERSION, "rules": rules}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": skips}],
        "columnKind": "unicodeCodePoints",
        "results": problems,
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return records.dump({"$schema": schema, "version": "2.1.0", "runs": [run]})


def _sarif_result(rule: str, problem: InputError, result: Verification) -> Record:
    at = problem.at if problem.at and problem.at.line else Location(result.path, 1, 1)
    return {
        "ruleId": rule,
        "level": "error",
        "message": _sarif_message("; ".join(filter(None, (problem.message, problem.hint)))),
        "locations": [_sarif_location(at)],
        "relatedLocations": [
            _sarif_location(place) | {"id": number, "message": _sarif_message(note)}
            for number, (place, note) in enumerate(problem.notes)
            if place.line
        ],
    }


def _sarif_message(text: str) -> Record:
    """Single braces would mark a placeholder."""
    return {"text": text.replace("{", "{{").replace("}", "}}")}


def _sarif_location(at: Location) -> Record:
    """Code scanning wants paths from the root of the checkout, where CI runs."""
    file, here = source_file(at.path).resolve(), Path.cwd()
    inside = file.is_relative_to(here)
    uri = quote(bytes(file.relative_to(here))) if inside else file.as_uri()
    column = max(at.column, 1)
    region = {"startLine": at.line, "startColumn": column, "endColumn": column + at.length}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}


def _message(finding: Finding) -> str:
    return f"{finding} ({finding.status.value}): {finding.basis}"


FORMATS: dict[str, Callable[[Sequence[Verification]], str]] = {
    "text": text,
    "json": json,
    "junit": junit,
    "sarif": sarif,
}
