"""The independent check of the assembled code against the machine IR.

`check` is the whole of it, and `findings` what it can say.

Each function is walked beside its code by `lockstep`, with `joins` and `reserves`:
    the IR's side    `values`, from the `meaning` of each operation
    the code's side  `cursor` drives the `processor` through the decoded `code`
    between them     `memory` matches their `accesses`, within the `frame`
    the judges       `prover` says which `terms` are equal, and `ledger` which may meet

The runtime is machine IR too. `shims` proves the straight code between calling conventions.

`firmware` compares a user's executable with the one that was checked.
"""
