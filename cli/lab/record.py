"""One leakage test, as `leak --record` keeps it for `evidence`."""

import json
from base64 import b64encode
from dataclasses import asdict, dataclass
from hashlib import sha256
from pathlib import Path

from maskc.cli import api


def code_digest(build: api.Build) -> str:
    """Of all the generated sources, without their banners."""
    return sha256(json.dumps(sorted(build.output.files.items())).encode()).hexdigest()


@dataclass(frozen=True)
class Record:
    code: str
    title: str
    command: str
    verdict: str
    text: str
    plot: str
    """A PNG image, in base 64."""

    @staticmethod
    def of(build: api.Build, command: str, verdict: str, lines: list[str], png: bytes) -> "Record":
        plot = b64encode(png).decode()
        return Record(code_digest(build), lines[0], command, verdict, "\n".join(lines[1:]), plot)

    def dump(self) -> str:
        return json.dumps(asdict(self), indent=1) + "\n"

    @staticmethod
    def load(path: Path, build: api.Build) -> "Record":
        try:
            record = Record(**json.loads(path.read_bytes()))
        except (ValueError, TypeError):
            raise api.InputError(f"{path} is no whole record of `maskc leak --record`") from None
        if record.code != code_digest(build):
            hint = "run the test again, with the spec and the flags that you give here"
            raise api.InputError(f"{path} records a test of other code", hint=hint)
        return record
