"""Proves that a gadget graph has its claims, given the claims of its leaves.

checker      the entry: exports, and the callees and loops in them
form         that a function is a gadget graph at all
nodes        each statement as a node with a row of the calculus
calculus     the backward walk, whose demands are those of `demand`
boundary     the rules for stored keys and for results
disclosure   which reveals depend on the shares
"""
