"""Templates. What a user wrote stays text in a page."""

import jinja2


def environment(package: str) -> jinja2.Environment:
    """For that package's templates, and the style sheet of `explain`."""
    return jinja2.Environment(
        loader=jinja2.ChoiceLoader([*map(jinja2.PackageLoader, (package, "maskc.cli.explain"))]),
        autoescape=jinja2.select_autoescape(["html.j2"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
