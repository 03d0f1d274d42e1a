"""Link 1: the gadget graph reveals what the spec reveals, no earlier, and computes what it does.

order      each reveal stands behind the branches and the stops that it does in the spec
symbolic   both as terms, path by path, for exports that are small enough
trials     both in the interpreter, on seeded inputs
tables     each circuit that stands for a lookup, on every index
"""
