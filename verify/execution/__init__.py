"""Running generated code: in the interpreter, on the host, or on an emulated Cortex-M4.

runner              what `plain`, `native` and `emulated` have in common
marshal, examples   arguments: their bytes, and plausible values
toolchain, image    compiling and linking, and the linked executable
cycles              the Cortex-M4's cycle model
"""
