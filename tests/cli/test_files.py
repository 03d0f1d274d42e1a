from pathlib import Path

import pytest

from maskc.cli import files
from maskc.compiler.ir.source import InputError


def content(folder):
    return {file.name: file.read_text() for file in folder.iterdir() if file.is_file()}


def test_replaces_and_removes(tmp_path):
    files.replace(tmp_path / "a/b", {"x": "1", "y": "2", "other": "3"})
    files.replace(tmp_path / "a/b", {"x": "4"}, obsolete=["y", "absent"])
    assert content(tmp_path / "a/b") == {"x": "4", "other": "3"}
    assert len(list((tmp_path / "a/b").iterdir())) == 2


@pytest.mark.parametrize("failing", range(3))
@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
def test_a_failure_at_any_rename_changes_nothing(tmp_path, monkeypatch, failing, error):
    files.replace(tmp_path, {"x": "old", "z": "old"})
    calls, rename = iter(range(99)), Path.replace

    def unreliable(source, target):
        if next(calls) == failing:
            raise error
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", unreliable)
    with pytest.raises((KeyboardInterrupt, InputError)):
        files.replace(tmp_path, dict.fromkeys("xyz", "new"))
    assert content(tmp_path) == {"x": "old", "z": "old"}
    assert len(list(tmp_path.iterdir())) == 2


def test_a_folder_in_the_way_changes_nothing(tmp_path):
    files.replace(tmp_path, {"x": "old"})
    (tmp_path / "y").mkdir()
    with pytest.raises(InputError, match="Is a directory"):
        files.replace(tmp_path, {"x": "new", "y": "new"})
    assert content(tmp_path) == {"x": "old"}


def test_differences_ignore_line_endings_only(tmp_path):
    (tmp_path / "crlf").write_bytes(b"a\r\nb\r\n")
    (tmp_path / "edited").write_bytes(b"a\n\xff\n")
    (tmp_path / "extra").write_bytes(b"")
    found = files.differences(
        tmp_path, dict.fromkeys(["crlf", "edited", "gone"], "a\nb\n"), ["extra"]
    )
    assert [line.removeprefix(f"{tmp_path}/") for line in found] == [
        "extra is left over",
        "edited is stale or was edited",
        "gone is missing",
    ]
