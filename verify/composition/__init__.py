"""Proves that a gadget graph has its claims, given the claims of its leaves."""
