"""Whether a gadget recombines to the plain function that it declares.

`trials` runs both. `miter` joins them into one circuit, which `polynomials` or `symbolic` may
prove, and which `solver` may prove or refute.
"""
