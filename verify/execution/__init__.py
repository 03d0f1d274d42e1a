"""Running generated code: in the interpreter, on the host, or on an emulated core.

runner              what `plain`, `native` and `emulated` have in common
marshal, examples   arguments: their bytes, and plausible values
toolchain, image    compiling and linking, and the linked executable
processors          each core in the emulator
cycles              each core's cycle model
"""
