"""Exit statuses."""

from enum import IntEnum


class ExitStatus(IntEnum):
    OK = 0
    FAILED = 1
    """Insecure, wrong or stale."""
    USAGE = 2
    """Bad input or usage."""
    UNDECIDED = 3
    INTERNAL = 70
    """A bug in maskc (EX_SOFTWARE). It is no verdict, so it has a status of its own."""
    INTERRUPTED = 130
    BROKEN_PIPE = 141
