"""Output is whole, or cannot be built: after an error, a signal, or runs side by side."""

import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from maskc.cli import files
from maskc.cli.depfile import write_depfile
from maskc.cli.driver.folder import differences, install
from maskc.compiler.ir.source import InputError
from tests.support.commands import PRODUCT, maskc, save


def content(folder):
    """What a build can see."""
    return {f.name: f.read_text() for f in folder.iterdir() if not f.name.startswith(".")}


def build(stem, suffix, tag):
    own = {f"{stem}.{ending}": f"/* {tag} */\n" for ending in ("h", suffix)}
    runtime = dict.fromkeys(("maskc.h", "maskc.c"), "/* runtime */\n")
    return own | runtime | {f"{stem}.json": json.dumps({"files": [*own], "tag": tag})}


OLD, NEW, THIRD = build("p", "c", "old"), build("p", "S", "new"), build("p", "c", "third")
OTHER = build("other", "c", "other")


def forked(action):
    if process := os.fork():
        return process
    try:
        action()
        os._exit(0)
    finally:
        os._exit(1)


def status_of(process):
    return os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])


def on_each_write(hook):
    """For the rest of this process."""
    writes = {"open", "os.rename", "os.remove", "os.mkdir", "os.rmdir"}
    sys.addaudithook(lambda event, _: event in writes and hook())


def compiles(folder, *sources):
    return not subprocess.run(["cc", "-E", *sources], cwd=folder, capture_output=True).returncode


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_at_any_write_leaves_one_build_or_none_that_compiles(tmp_path, number):
    caller, mixtures = save(tmp_path / "main.c", '#include "p.h"\n'), set()
    for stop in itertools.count():
        out, writes = tmp_path / str(stop), itertools.count()
        install(out, "p", OLD)

        def interrupted(out=out, stop=stop, writes=writes):
            on_each_write(lambda: next(writes) == stop and os.kill(os.getpid(), number))
            install(out, "p", NEW)

        if not (status := status_of(forked(interrupted))):
            break
        assert status == -number
        left = content(out)
        if left not in (OLD, NEW) and (state := frozenset(left.items())) not in mixtures:
            mixtures.add(state)
            install(out, "other", OTHER)  # Which must not make it look whole.
            assert not compiles(out, *out.glob("*.[cS]"))
            own = {name: text for name, text in left.items() if "unfinished" not in name}
            assert own in (OLD, NEW) or not compiles(out, "-I.", caller)
            assert differences(out, "p", OLD) and differences(out, "p", NEW)
        install(out, "other", OTHER)
        install(out, "p", THIRD)
        assert content(out) == THIRD | OTHER and len(os.listdir(out)) == len(THIRD | OTHER)
    assert content(out) == NEW and len(mixtures) > 4
    assert compiles(out, "-I.", caller, *out.glob("*.[cS]"))


def test_runs_side_by_side_leave_one_build_of_each_spec(tmp_path):
    def slowly(out, stem, output):
        on_each_write(lambda: time.sleep(0.001))
        install(out, stem, output)

    for attempt in range(3):
        out = tmp_path / str(attempt)
        runs = [("p", OLD), ("p", NEW), ("other", OTHER), ("p", THIRD), ("p", NEW)]
        processes = [forked(lambda run=run, out=out: slowly(out, *run)) for run in runs]
        assert not any(status_of(process) for process in processes)
        assert content(out) in [whole | OTHER for whole in (OLD, NEW, THIRD)]


def test_writing_the_same_build_again_never_takes_a_file_away(tmp_path):
    install(tmp_path, "p", OLD)

    def watched():
        on_each_write(lambda: set(OLD) <= set(os.listdir(tmp_path)) or os._exit(1))
        install(tmp_path, "p", OLD)

    assert status_of(forked(watched)) == 0


@pytest.mark.parametrize("failing", range(6))
@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
def test_a_failure_at_any_rename_changes_nothing(tmp_path, monkeypatch, failing, error):
    install(tmp_path, "p", OLD)
    calls, rename = itertools.count(), Path.replace

    def unreliable(source, target):
        if next(calls) == failing:
            raise error
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", unreliable)
    with pytest.raises((KeyboardInterrupt, InputError)):
        install(tmp_path, "p", NEW)
    assert content(tmp_path) == OLD and len(os.listdir(tmp_path)) == len(OLD)


def test_a_folder_in_the_way_changes_nothing(tmp_path):
    files.write(tmp_path / "x", "old")
    (tmp_path / "y").mkdir()
    with pytest.raises(InputError, match="Is a directory"):
        files.apply([files.Change(tmp_path / name, "new") for name in "xy"])
    assert (tmp_path / "x").read_text() == "old"


def test_differences_ignore_line_endings_only(tmp_path):
    install(tmp_path, "p", OLD)
    (tmp_path / "maskc.h").write_bytes(OLD["maskc.h"].replace("\n", "\r\n").encode())
    (tmp_path / "maskc.c").write_bytes(b"a\n\xff\n")
    found = differences(tmp_path, "p", {n: NEW[n] for n in ("maskc.h", "maskc.c", "p.S")})
    assert [line.removeprefix(f"{tmp_path}/") for line in found] == [
        "p.c is left over",
        "maskc.c is stale or was edited",
        "p.S is missing",
    ]


@pytest.mark.skipif(not shutil.which("ninja"), reason="needs ninja")
@pytest.mark.parametrize("odd", " #$:=;|'\"&*?[\\<>^`%(é\t")
def test_make_and_ninja_follow_a_source_at_any_path(tmp_path, monkeypatch, odd):
    monkeypatch.chdir(tmp_path)
    source = save(tmp_path / f"a{odd}b/p.mask", "")
    write_depfile(Path("p.d"), Path("p.h"), [source])
    save(tmp_path / "Makefile", "p.h:\n\ttouch p.h\ninclude p.d\n")
    save(tmp_path / "build.ninja", "rule r\n command = touch p.h\n depfile = p.d\nbuild p.h: r\n")

    def stale():
        make = subprocess.run(["make", "-q"], capture_output=True).returncode
        return make, b"no work" not in subprocess.check_output(["ninja", "-n"])

    os.utime(source, (1, 1))
    subprocess.check_output("ninja")
    assert stale() == (0, False)
    os.utime(source, (time.time() + 99,) * 2)
    assert stale() == (1, True)
    source.unlink()
    assert stale() == (1, True)


def test_a_header_that_make_would_misread_is_refused_before_any_write(tmp_path):
    spec = save(tmp_path / "p.mask", PRODUCT)
    result = maskc("compile", spec, "--out", tmp_path / "k=1", "--depfile", tmp_path / "p.d")
    assert result.status == 2 and "Make misreads '='" in result.err
    assert os.listdir(tmp_path) == ["p.mask"]
