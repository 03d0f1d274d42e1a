"""Makes plain IR of drafts, and refuses what would leak. Each file imports only those above it.

refusals     the messages, and the chain of causes behind each
twins        the public and the secret buffer that stand for one of the draft's
flow         what is secret at the current point
lookups      a constant table at a secret index
rewrite      each statement; a secret `if` becomes selections
calls        chooses a callee for the secrecy of the arguments
functions    whole functions, once for each secrecy
"""
