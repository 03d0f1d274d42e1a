"""Running generated code: in the interpreter, on the host, or on an emulated Cortex-M4."""
