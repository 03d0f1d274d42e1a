"""What an instance of a function is called, in messages and in code."""

import re

from maskc.compiler.frontend.draft import types
from maskc.compiler.frontend.resolve.frames import Signature


def title(signature: Signature) -> str:
    generics = [types.shown(g) if isinstance(g, int) else str(g) for g in signature.generics]
    return signature.node.name + (f"<{', '.join(generics)}>" if generics else "")


def identifier(signature: Signature, suffix: str = "") -> str:
    return as_identifier(f"{signature.module.name} {title(signature)[:48]} {suffix}")


def as_identifier(text: str) -> str:
    name = "_".join(re.findall(r"[A-Za-z0-9]+", text))
    return name if name[:1].isalpha() else f"m_{name}"
