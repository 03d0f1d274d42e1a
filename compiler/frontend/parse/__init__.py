"""Text to syntax tree.

syntax    the nodes
tokens    settles the tokens that grammar.lark alone cannot tell apart
trees     lark's trees to nodes
mistakes  the message for a token that does not fit
parser    the entry points
"""
