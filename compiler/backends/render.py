"""Templates lay out text and decide nothing."""

from functools import cache
from importlib import resources

import jinja2

from maskc.compiler.backends.names import comment


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("maskc.compiler.backends"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["comment"] = block_comment
    return environment


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


def block_comment(lines: list[str]) -> str:
    text = "\n".join(f" * {comment(line)}".rstrip() for line in lines)
    return f"/*{text[2:]}\n */" if len(lines) > 1 else f"/*{text[2:]} */"


def runtime_files() -> dict[str, str]:
    """The same for every spec, order and target."""
    folder = resources.files("maskc.runtime")
    names = ("maskc.h", "maskc.c", "maskc_internal.h", "maskc_chacha.h")
    return {name: folder.joinpath(name).read_text(encoding="utf-8") for name in names}
