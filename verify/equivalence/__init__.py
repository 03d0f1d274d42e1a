"""Whether a gadget recombines to the plain function that it declares."""
