"""Makes a draft for each instance of a function. Each file imports only those above it.

naming      what an instance is called
parameters  its result and parameters, as buffers and values
signatures  which instance a call means: generics, and the arguments that are fixed
instances   the draft of a `fn`, made again when its body wants more to be fixed
labels      `public`, `secret` and `secret arith`
exports     an `export fn` and its arguments in C
gadgets     leaves and share-wise gadgets
"""
