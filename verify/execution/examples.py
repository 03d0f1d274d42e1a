"""Plausible arguments for an export, when the user gives none."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from maskc.compiler.ir.abi import Access, Argument, Field
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Kind, Status
from maskc.verify.execution import marshal
from maskc.verify.execution.runner import Entry, Outcome, Runner

Given = Callable[[Argument], Any]
"""The user's value for a parameter of any export, or None."""


class Examples:
    """A struct or a public array comes from another export that returns one, so that keys,
    ciphertexts and signatures are well formed and belong together. Anything else is random.
    """

    def __init__(self, runner: Runner, given: Given = lambda _: None) -> None:
        self._runner, self._given = runner, given
        self._returned: dict[tuple[Field, ...], marshal.Raw] = {}
        self._sampled: dict[tuple[str, tuple[Field, ...]], Any] = {}
        self._tried: set[str] = set()

    def arguments(self, entry: Entry, derive_secrets: bool = False) -> list[Any]:
        self._tried.add(entry.name)
        return [self._value(entry, p, derive_secrets) for p in entry.parameters]

    def call(self, entry: Entry) -> tuple[list[Any], Outcome]:
        """If the export refuses random secrets, as one that loads a key may, its secret arrays
        come from other exports too."""
        arguments = self.arguments(entry)
        outcome = self._runner.call(entry.name, *arguments)
        if outcome.status.is_fail:
            with suppress(InputError):
                if (derived := self.arguments(entry, derive_secrets=True)) != arguments:
                    return derived, self._runner.call(entry.name, *derived)
        return arguments, outcome

    def derived(self, entry: Entry, parameter: Argument, secrets: bool = False) -> Any:
        """What another export makes for a parameter, or None."""
        self._tried.add(entry.name)
        first = parameter.fields[0]
        if not (parameter.struct or (first.shape and (secrets or first.kind is Kind.PUBLIC))):
            return None
        makers = self._makers(parameter)
        for maker in makers:
            if parameter.fields not in self._returned and maker.name not in self._tried:
                self._collect(maker)
        if parameter.struct and makers and parameter.fields not in self._returned:
            raise InputError(
                f"`{makers[0].name}` made no {parameter.struct} from these arguments",
                hint="give it valid ones: "
                + " ".join(f"--arg {p.name}=VALUE" for p in makers[0].parameters),
            )
        return self._returned.get(parameter.fields)

    def _value(self, entry: Entry, parameter: Argument, derive_secrets: bool) -> Any:
        if (given := self._given(parameter)) is not None:
            return given
        if (derived := self.derived(entry, parameter, derive_secrets)) is not None:
            return derived
        key = parameter.name, parameter.fields
        if key not in self._sampled:
            self._sampled[key] = marshal.sample(parameter, self._runner.generator)
        return self._sampled[key]

    def _makers(self, wanted: Argument) -> list[Entry]:
        """First those that the user gave a value for, then those that take the least input."""
        makers = [
            entry
            for entry in self._runner.entries.values()
            if any(a.access is Access.OUT and a.fields == wanted.fields for a in entry.arguments)
            and not _takes(entry, wanted)
        ]
        return sorted(
            makers,
            key=lambda entry: (
                all(self._given(p) is None for p in entry.parameters),
                sum(p.size(1) for p in entry.parameters),
            ),
        )

    def _collect(self, entry: Entry) -> None:
        outcome = self._runner.call(entry.name, *self.arguments(entry))
        for argument in entry.arguments:
            if outcome.status is Status.OK and argument.access is Access.OUT:
                self._returned.setdefault(argument.fields, outcome.raw[argument.name])


def _takes(entry: Entry, wanted: Argument) -> bool:
    return any(parameter.fields == wanted.fields for parameter in entry.parameters)
