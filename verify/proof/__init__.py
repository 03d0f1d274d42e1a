"""Puts the checkers' verdicts together, and says what each claim rests on.

prover      the entry for a spec; it collects the findings of
  graph       composition and disclosure
  leaves      the security of each leaf
  functions   what each gadget computes
assembly    the findings about assembled code
maskverif   the findings about a .mv file
findings    their statuses and records
effort      the budgets
"""
