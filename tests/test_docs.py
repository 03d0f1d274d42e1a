"""The examples in the README and in docs/ work, and their links lead somewhere."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from maskc.cli import api
from tests.support.commands import maskc, save

ROOT = Path(__file__).parent.parent
TUTORIAL = ROOT / "docs/tutorial.md"
LAB = ROOT / "docs/lab.md"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)

# These take minutes, or need a file or a service of the reader's own. Their flags must still parse.
NOT_RUN = re.compile(
    r"\b(falcon\.falcon|raccoon\.raccoon|kem\.(?!cbd)\w+)|--(elf|scheduler|with)\b|^bench( -|$)"
    r"|\bmy\.mask"
)
MOST_TRACES = 200


def blocks(page, language):
    return [code for kind, code in FENCE.findall(page.read_text("utf-8")) if kind == language]


def commands(page):
    """The arguments of each `maskc` line in a code block, but for synopses with placeholders."""
    text = page.read_text("utf-8").replace("\\\n", " ")
    indented = re.findall(r"^    (.*)", FENCE.sub("", text), re.MULTILINE)
    fenced = [
        line for kind, code in FENCE.findall(text) if kind == "sh" for line in code.split("\n")
    ]
    lines = [line for line in indented + fenced if re.match(r"maskc (?!.*\b(SPEC|PATH)\b)", line)]
    return [shlex.join(shlex.split(line, comments=True)[1:]) for line in lines]


COMMANDS = list(
    dict.fromkeys(c for page in PAGES if page not in (TUTORIAL, LAB) for c in commands(page))
)
SPECS = {
    f"{page.stem}-{number}": code
    for page in PAGES
    for number, code in enumerate(blocks(page, "mask"), 1)
}


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Stands in for the root of the checkout, with the README's spec saved in it."""
    save(tmp_path / "tag.mask", SPECS["README-1"])
    for folder in ("examples", "specs"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("name", SPECS)
def test_specs_compile(name, tmp_path):
    build = api.build(save(tmp_path / "example.mask", SPECS[name]))
    assert "example.h" in build.files() if build.spec.program.exports else build.spec.checks


@pytest.mark.parametrize("command", COMMANDS)
def test_commands_parse(command):
    status, _, err = maskc(*shlex.split(command), "--help")
    assert status == 0, err
    known = set(re.findall(r"--[\w-]+", maskc(shlex.split(command)[0], "--help").out))
    assert set(re.findall(r"(?<= )--[\w-]+", command)) <= known


@pytest.mark.slow
@pytest.mark.parametrize("command", [c for c in COMMANDS if not NOT_RUN.search(c)])
def test_commands_run(command, scratch):
    words = shlex.split(command)
    if "arm-none-eabi-gcc" in command and not shutil.which("arm-none-eabi-gcc"):
        pytest.skip("needs arm-none-eabi-gcc")
    status, out, err = maskc(*words, *(["--traces", MOST_TRACES] if words[0] == "leak" else []))
    assert (status, bool(out)) == (0, True), out + err


@pytest.mark.slow
def test_the_lab_page_leads_from_a_spec_to_a_plot(scratch):
    first, second, *others = map(shlex.split, commands(LAB))
    assert [maskc(*words).status for words in (first, second, *others)] == [0] * 4
    assert all(
        (scratch / name).exists() for name in ("t.png", "evidence.html", "campaign/target.c")
    )
    assert (maskc(*first, "--zero-randomness").status, maskc(*second).status) == (1, 1)


def test_the_python_example(scratch):
    (code,) = blocks(ROOT / "docs/commands.md", "python")
    exec(code, {"__name__": "__main__"})
    assert (scratch / "out/ksa.h").exists()


def test_the_leaky_gadget_is_refuted_as_shown_and_then_repaired(scratch):
    page = ROOT / "docs/gadgets.md"
    command, shown = re.search(r"\$ maskc (.*)\n +(.*)", page.read_text("utf-8")).groups()
    leaky = blocks(page, "mask")[0]
    save(scratch / "mine.mask", leaky)
    status, out, err = maskc(*command.split())
    assert status == 1 and shown in out + err
    repaired = re.sub(r"let cross = (.*) \^ (.*);\s*(.*)r \^ cross", r"\3(r ^ \1) ^ \2", leaky)
    save(scratch / "mine.mask", repaired)
    assert maskc(*command.split()).status == 0


def test_the_tutorial_shows_its_spec():
    shown = [(ROOT / f"examples/{name}.mask").read_text("utf-8") for name in ("speck", "present")]
    assert blocks(TUTORIAL, "mask") == shown


@pytest.mark.slow
@pytest.mark.skipif(
    not all(map(shutil.which, ("arm-none-eabi-gcc", "qemu-system-arm"))),
    reason="needs arm-none-eabi-gcc and qemu-system-arm",
)
def test_the_tutorial_leads_to_firmware(scratch):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    printed = ""
    for kind, code in FENCE.findall(TUTORIAL.read_text("utf-8")):
        if kind == "c":
            save(scratch / "build/main.c", code)
        elif kind == "text":
            assert code in printed
        elif kind == "sh":
            done = subprocess.run(
                ["sh", "-ec", code],
                env=os.environ | {"PATH": path},
                input="",
                capture_output=True,
                text=True,
                timeout=900,
            )
            printed = done.stdout + done.stderr
            assert done.returncode == 0, printed


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text("utf-8")))
    for name, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
