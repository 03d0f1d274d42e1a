"""JUnit XML."""

from collections import Counter
from xml.etree import ElementTree

_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def element(
    parent: ElementTree.Element, tag: str, content: str = "", **attributes: str
) -> ElementTree.Element:
    def legal(value: str) -> str:  # XML cannot hold control characters, even escaped.
        return "".join(c if c.isprintable() or c == "\n" else "?" for c in value)

    child = ElementTree.SubElement(parent, tag, {k: legal(v) for k, v in attributes.items()})
    child.text = legal(content) or None
    return child


def document(root: ElementTree.Element) -> str:
    """Counts the cases of the whole and of each suite, and gives the text."""
    for group in (root, *root):
        tags = Counter(inner.tag for inner in group.iter())
        for attribute, tag in _COUNTS.items():
            group.set(attribute, str(tags[tag]))
    del root.attrib["skipped"]  # Jenkins's schema allows it on a suite only.
    ElementTree.indent(root)
    text: bytes = ElementTree.tostring(root, "us-ascii", xml_declaration=True)
    return text.decode() + "\n"
