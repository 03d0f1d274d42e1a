"""The RISC-V family, for the backend of `asm`: its instructions, and their `text`."""
