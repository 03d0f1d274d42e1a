"""The C declarations of a program's exports and structs."""

from dataclasses import dataclass

from maskc.compiler.backends.names import Names, Scope, identifier
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access, Argument, Field
from maskc.compiler.ir.types import Kind, Scalar, Status, storage_bytes


def storage_type(scalar: Scalar) -> str:
    """Of the scalar, or of its limbs."""
    return f"uint{8 * storage_bytes(scalar)}_t" if scalar.width <= 64 else "uint32_t"


@dataclass(frozen=True)
class Parameter:
    argument: Argument
    name: str
    declaration: str
    length: str | None
    """The name of the size_t that follows an array of run-time length."""
    stride: str | None


@dataclass(frozen=True)
class Struct:
    name: str
    members: list[tuple[str, Field]]
    """The declaration of each field."""


class Interface:
    """`scope` holds every name that the header declares."""

    def __init__(self, program: ir.Program, names: Names) -> None:
        self.names, self.shares = names, program.shares
        self.scope = Scope(names.symbols.values())
        self.shares_macro = self.scope.unique(f"{names.prefix.upper()}SHARES")
        self.failures = {
            Status.named(i): self.scope.unique(f"{names.prefix.upper()}ERROR_{name}")
            for i, name in enumerate(program.failures)
        }
        self.structs: dict[tuple[str, tuple[Field, ...]], Struct] = {}
        for export in program.exports:
            for argument in export.arguments:
                if argument.struct is not None:
                    self._add_struct(argument.struct, argument.fields)

    def status_macro(self, status: Status) -> str:
        return self.failures.get(status) or f"MASKC_ERROR_{status.name}"

    def parameters(self, export: ir.Export) -> list[Parameter]:
        structs = (struct.name for struct in self.structs.values())
        scope = Scope(["rng", self.shares_macro, *structs])
        return [self._parameter(argument, scope) for argument in export.arguments]

    def prototype(self, export: ir.Export) -> str:
        parts = [
            *(parameter.declaration for parameter in self.parameters(export)),
            "maskc_rng *rng",
        ]
        return call_syntax(f"int {self.names.symbols[export.name]}", parts)

    def _add_struct(self, name: str, fields: tuple[Field, ...]) -> None:
        if (name, fields) not in self.structs:
            scope, prefix = Scope(), self.names.prefix
            members = [(self._member(scope, field), field) for field in fields]
            c_name = (
                self.scope.unique(prefix + identifier(name)) if prefix else self.scope.exact(name)
            )
            self.structs[name, fields] = Struct(c_name, members)

    def _member(self, scope: Scope, field: Field) -> str:
        """A padded array has that in its name, since the dense helpers would misread it. An empty
        one is no ISO C, but it stays, since it may align what follows."""
        name = scope.exact("_".join(field.path) + "_padded" * (field.padded and not field.widened))
        marks = "__extension__ " * (not field.elements()) + "MASKC_ALIGNED " * field.packed
        return marks + self._array(name, field)

    def _array(self, name: str, field: Field) -> str:
        if field.widened:
            return f"uint32_t {name}[{self.shares}]"
        shares = () if field.kind is Kind.PUBLIC else (self.shares,)
        shape = (field.step() // field.limb_bytes,) if field.padded else field.shape
        limbs = (storage_bytes(field.type) // 4,) if field.type.width > 64 else ()
        sizes = "".join(f"[{size}]" for size in (*shares, *shape, *limbs))
        return f"{storage_type(field.type)} {name}{sizes}"

    def _parameter(self, argument: Argument, scope: Scope) -> Parameter:
        name, field = scope.exact(argument.name), argument.fields[0]
        const = "const " if argument.access is Access.IN else ""
        length = scope.unique(f"{name.rstrip('_')}_length") if argument.unsized else None
        stride = scope.unique(f"{name.rstrip('_')}_stride") if argument.strided else None
        if argument.struct is not None:
            text = f"{const}{self.structs[argument.struct, argument.fields].name} *{name}"
        elif argument.by_value:
            text = self._array(name, field)
        elif length or not field.elements() or "[" not in self._array(name, field):
            text = f"{const}{storage_type(field.type)} *{name}"
        else:
            text = const + self._array(name, field)
        text += "".join(f", size_t {size}" for size in (length, stride) if size)
        return Parameter(argument, name, text, length, stride)


def call_syntax(head: str, parts: list[str]) -> str:
    """`head(parts)`, on one line if that is short."""
    line = f"{head}({', '.join(parts)})"
    return line if len(line) < 100 else f"{head}(\n    " + ",\n    ".join(parts) + ")"
