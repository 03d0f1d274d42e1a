"""Findings as JSON values."""

import json
from collections.abc import Callable

from maskc.compiler.ir.source import Location
from maskc.verify.proof.findings import Finding

FORMAT = 1
"""Grows when a field of a JSON report changes its meaning or goes away."""

Record = dict[str, object]
Rename = Callable[[str], str]
"""From a Location's path to the name that a report gives the file."""


def location(at: Location, rename: Rename = str) -> Record:
    return {"file": rename(at.path), "line": at.line, "column": at.column}


def finding(item: Finding, rename: Rename = str) -> Record:
    return {
        "topic": item.topic.value,
        "subject": item.subject,
        "claim": item.claim,
        "status": item.status.value,
        "basis": item.basis,
        "at": location(item.at, rename),
        "notes": [{"at": location(at, rename), "note": note} for at, note in item.notes],
    }


def dump(record: Record) -> str:
    return json.dumps(record, indent=2) + "\n"
