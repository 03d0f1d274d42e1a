"""Any function with fixed control flow as a Circuit, with a port for each scalar."""

from collections.abc import Sequence

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access, share_stride
from maskc.compiler.ir.circuit import Circuit, trace
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Claim

Param = ir.Value | ir.Buffer


class NotStraight(Exception):
    """The argument says why."""


def length(param: Param) -> int | None:
    return param.length if isinstance(param, ir.Buffer) else 1


def access(param: Param) -> Access:
    return param.access if isinstance(param, ir.Buffer) else Access.IN


def straighten(function: ir.Function, params: Sequence[Param], shares: int) -> Circuit:
    """`params` are the function's, as they were before shares were expanded.

    A share-wise function runs once for each share. Any other runs once, on buffers that hold
    all shares, as an export's do.
    """
    wrapper = _Wrapper(shares)
    memory = [wrapper.gather(param) for param in params]
    for share in range(shares if function.sharewise else 1):
        pairs = zip(params, memory, strict=True)
        wrapper.body.append(ir.Call(function, tuple(wrapper.argument(*p, share) for p in pairs)))
    for param, buffer in zip(params, memory, strict=True):
        wrapper.scatter(param, buffer)
    body = ir.Function(function.name, [*wrapper.results, *wrapper.operands], wrapper.body)
    inputs, outputs, origin = (*wrapper.inputs,), (*wrapper.outputs,), ir.Origin(None, "", False)
    gadget = ir.Gadget(body.name, Claim.NI, inputs, outputs, origin, lambda _: body, function.at)
    try:
        return trace.__wrapped__(gadget, shares)  # Past the cache: nobody asks for this one again.
    except InputError as error:
        raise NotStraight("it is too long, or its control flow depends on its inputs") from error


class _Wrapper:
    def __init__(self, shares: int) -> None:
        self._shares = shares
        self.body: ir.Block = []
        self.inputs: list[ir.Port] = []
        self.outputs: list[ir.Port] = []
        self.operands: list[Param] = []
        self.results: list[Param] = []

    def gather(self, param: Param) -> ir.Buffer:
        ports, copies = self._ports(param), self._copies(param)
        memory = ir.Buffer(param.name, param.type, self._stride(param) * copies)
        self.body.append(ir.Declare(memory))
        for element, port in enumerate(ports if access(param) is not Access.OUT else ()):
            self.inputs.append(port)
            if not param.secret:
                self.operands.append(value := ir.Value(port.type))
                self.body.append(ir.Store(ir.Place(memory, element), value))
                continue
            self.operands.append(shares := ir.Buffer(port.name, port.type, copies))
            for i in range(copies):
                self._move(ir.Place(memory, i * self._stride(param) + element), ir.Place(shares, i))
        return memory

    def argument(self, param: Param, memory: ir.Buffer, share: int) -> ir.Value | ir.Place:
        place = ir.Place(memory, share * self._stride(param) if param.secret else 0)
        return place if isinstance(param, ir.Buffer) else self._load(place)

    def scatter(self, param: Param, memory: ir.Buffer) -> None:
        ports, copies = self._ports(param), self._copies(param)
        for element, port in enumerate(ports if access(param) is not Access.IN else ()):
            self.outputs.append(port)
            self.results.append(shares := ir.Buffer(port.name, port.type, copies))
            for i in range(copies):
                self._move(ir.Place(shares, i), ir.Place(memory, i * self._stride(param) + element))

    def _ports(self, param: Param) -> list[ir.Port]:
        count = length(param)
        if count is None:
            raise NotStraight(f"the length of `{param.name}` is not fixed")
        names = [f"{param.name}_{i}" for i in range(count)] if count > 1 else [param.name]
        return [ir.Port(name, param.type, param.kind) for name in names]

    def _stride(self, param: Param) -> int:
        return share_stride(param.type, length(param) or 0)

    def _copies(self, param: Param) -> int:
        return self._shares if param.secret else 1

    def _load(self, place: ir.Place) -> ir.Value:
        self.body.append(load := ir.Load(ir.Value(place.buffer.type), place))
        return load.result

    def _move(self, target: ir.Place, source: ir.Place) -> None:
        self.body.append(ir.Store(target, self._load(source)))
