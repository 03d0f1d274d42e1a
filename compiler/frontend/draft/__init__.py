"""Types and values, and the draft that computes them. Nothing here knows the syntax.

A *draft* is IR in which nothing is secret yet. Each file imports only those above it.

    types        the types of the language, as flat buffers
    operands     what an expression stands for
    inference    the type of a variable that starts as a bare number
    emitter      appends to a draft
    conversions  `as`, and the type that an `int` takes
    operators    on scalars and bits
    memory       where a value and its parts lie
    coercion     a value against the type that is expected
    stores       assignments and copies
    overlap      arguments that must lie apart
    barriers     copies that no compiler sees through
    equality     `==` on aggregates
    hooks        `print` and a test's `assert`, for the interpreter alone
    comptime     runs a draft at compile time
"""
