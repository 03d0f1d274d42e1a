"""Asks the user's own maskVerif. Its exit status is 0 after a failure, so only its words count."""

import re
import shutil
import subprocess
from dataclasses import dataclass

from maskc.compiler.ir.source import InputError

DEFAULT_SECONDS = 600
_PROGRAMS = ("maskverif", "mask-verif", "maskverif.exe")
_PASSES = {"NI": r"{} is NI at order \d+", "SNI": "{} is SNI", "Probing": "t-threshold secure"}
_COMPLAINT = re.compile(r"^.*(error|cannot check|exception).*$", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Peer:
    program: str
    seconds: float

    @staticmethod
    def find(seconds: float | None) -> "Peer":
        program = next(filter(None, map(shutil.which, _PROGRAMS)), None)
        if program is None:
            raise InputError(
                "there is no `maskverif` on the PATH",
                hint="no package index has it: build it from its source with `dune build`",
            )
        return Peer(program, seconds or DEFAULT_SECONDS)

    def objection(self, text: str, name: str, keyword: str) -> str | None:
        """None if it proves the one check in `text`. An objection means no proof, not an attack."""
        try:
            done = subprocess.run(
                [self.program],
                input=text,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=self.seconds,
                check=False,
            )
        except subprocess.TimeoutExpired:
            return f"no answer in {self.seconds:g} s"
        if "pexpr.ml" in done.stderr:
            return "it crashes where its sampling rule cannot remove a declared operator"
        if complaint := _COMPLAINT.search(done.stderr):
            return complaint[0].strip()[:200]
        passed = re.search(
            rf"^>*{_PASSES[keyword].format(re.escape(name))} *$", done.stdout, re.MULTILINE
        )
        return None if passed and done.returncode == 0 else "it printed no verdict"
