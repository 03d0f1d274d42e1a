"""Checks the types of a body and writes its draft, in one walk over the syntax.

Each file imports only those above it, and reaches the parts of its node through the `Frame`.

    ordering, mutations, homes  when a value needs a copy, and where a variable lives
    aggregates, indexing        arrays, tuples, structs and bits: their values and their parts
    targets                     what can be assigned to
    recovery                    goes on after an error
    blocks, branches, loops     control
    comprehensions, joining     `[f(i) for i in 0..N]`; `concat` and `flatten` on arrays
    redundancy, observing       `apart`; `print` and a test's `assert`
    builtins, arguments, calls  calls
    expressions, in_place       any expression: for its value, or into a given place
    variables, assignments      `let`, `var` and `=`
    statements                  any statement
    walker                      the entry points
"""
