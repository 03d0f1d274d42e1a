"""`leak --measured` on traces with noise, jitter and a planted leak; and `evidence`."""

import json
import re
import shutil
import subprocess
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest
import trsfile
from trsfile.parametermap import TraceParameterMap
from trsfile.traceparameter import ByteArrayParameter

from maskc.cli import api
from maskc.cli.lab.measured import timeline
from maskc.cli.measure import measure
from maskc.verify.execution.toolchain import Firmware
from maskc.verify.measured import sources, test
from tests.support.commands import TAG, maskc, save

M4 = api.Options(target=api.Target.M4)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sources, "_BATCH", 70_000)
    save(tmp_path / "tag.mask", TAG)


def recorded(mean=None, variance=None, samples=100, count=3000):
    """Each trace is up to one sample early or late."""
    rng = np.random.default_rng(0)
    classes, traces = rng.integers(0, 2, count), rng.normal(size=(count, samples))
    if mean:
        traces[:, mean - 1 : mean + 2] += 0.6 * classes[:, None]
    if variance:
        traces[:, variance - 1 : variance + 2] *= 1 + 0.6 * classes[:, None]
    traces = np.array([np.roll(row, rng.integers(-1, 2)) for row in traces], np.float32)
    np.save("traces.npy", traces)
    np.save("classes.npy", classes)
    return traces, classes


def test_noise_alone_is_clean():
    recorded()
    result = maskc("leak", "--measured", "traces.npy", "--plot", "t.svg")
    assert result.status == 0 and result.out.endswith("no leak found\n")
    assert "highest |t|" in Path("t.svg").read_text()


@pytest.mark.parametrize("kind", ["f4", ">f8", "i2", "u2", "i1"])
def test_both_leaks_are_found_with_welchs_t(kind):
    traces, classes = recorded(mean=20, variance=70)
    traces = (traces * 10 + 60000 * (kind == "u2")).astype(kind)
    traces[:, 5] = traces[0, 5]
    np.save("traces.npy", traces)
    result = test.run(sources.open_source(Path("traces.npy"), None))
    assert sorted((p.moment, round(p.sample, -1)) for p in result.peaks(3)) == [(0, 20), (1, 70)]
    a, b = (traces[classes == c, 6:].astype(float) for c in (0, 1))
    welch = (a.mean(0) - b.mean(0)) / np.sqrt(a.var(0) / len(a) + b.var(0) / len(b))
    assert np.allclose(result.scores[0, 6:], welch, atol=0.02) and not result.scores[:, 5].any()
    assert result.history[0][1] < result.history[-1][1] and result.history[-1][0] == 3000


def test_a_trs_file():
    traces, classes = recorded(mean=20, count=1000)
    with trsfile.trs_open("t.trs", "w") as file:
        for row, kind in zip(traces, classes, strict=True):
            data = TraceParameterMap({"LEGACY_DATA": ByteArrayParameter([int(kind), 9])})
            file.append(trsfile.Trace(trsfile.SampleCoding.FLOAT, row, data))
    expected = maskc("leak", "--measured", "traces.npy").out.split("\n")[1:]
    for more in ((), ("--classes", "classes.npy")):
        result = maskc("leak", "--measured", "t.trs", *more)
        assert (result.status, result.out.split("\n")[1:]) == (1, expected)
    Path("t.trs").write_bytes(Path("t.trs").read_bytes()[:-9])
    assert "truncated" in maskc("leak", "--measured", "t.trs").err


def test_a_peak_leads_to_its_instruction_and_line():
    build = api.build("tag.mask", M4)
    lines = timeline(build, "matches", {}, 0, 10**6)
    assert abs(len(lines) - measure(build, "matches").with_generator) < 10
    cycle = next(n for n, line in enumerate(lines) if line and line.text.startswith("and "))
    recorded(mean=2 * cycle + 11, samples=2 * cycle + 50, count=1000)
    clock = ("--samples-per-cycle", 2, "--first-sample", 10)
    result = maskc("leak", "tag.mask", "matches", "--measured", "traces.npy", *clock)
    assert re.search(rf"cycle {cycle}: {re.escape(lines[cycle].text)} +.*mask:", result.out)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t, c: np.save("classes.npy", c[1:]), "299 classes, but there are 300"),
        (lambda t, c: np.save("classes.npy", c + 1), "a class is 2"),
        (lambda t, c: np.save("classes.npy", c * 0), "each class needs"),
        (lambda t, c: np.save("traces.npy", t[0]), "not a row for each trace"),
        (lambda t, c: np.save("traces.npy", t * np.nan), "not a number"),
        (lambda t, c: np.save("traces.npy", np.asfortranarray(t)), "column by column"),
        (lambda t, c: Path("classes.npy").unlink(), "--classes"),
        (lambda t, c: Path("traces.npy").write_text("1,2"), "no .npy file"),
        (lambda t, c: open("traces.npy", "r+b").truncate(999), "truncated"),  # noqa: SIM115
    ],
)
def test_a_bad_file_is_named(spoil, message):
    spoil(*recorded(count=300))
    result = maskc("leak", "--measured", "traces.npy")
    assert result.status == 2 and message in result.err


def test_flat_traces_decide_nothing():
    np.save("traces.npy", recorded(count=300)[0] * 0)
    assert maskc("leak", "--measured", "traces.npy").status == 3


def test_the_report_has_the_digest_of_each_file():
    maskc("compile", "tag.mask", "--out", "out")
    report = json.loads(Path("out/tag.json").read_text())
    assert report["sha256"] == {
        name: sha256(Path("out", name).read_bytes()).hexdigest() for name in report["files"]
    }


def test_the_evidence_page(tmp_path):
    save(tmp_path / "tag.mask", f"//! <script>alert(1)</script>\n{TAG}")
    files = api.build("tag.mask", M4).files()
    Path("f.elf").write_bytes(elf := Firmware(files).link(["masked_tag_matches"]).elf)
    recorded(mean=20, count=1000)
    maskc("leak", "tag.mask", "matches", "--traces", 200, "--record", "a.json")
    maskc("leak", "tag.mask", "matches", "--measured", "traces.npy", "--record", "b.json")
    more = ("--elf", "f.elf", "--leak", "a.json", "--leak", "b.json")
    assert maskc("evidence", "tag.mask", *more).status == 0
    page = Path("tag.evidence.html").read_text()
    digests = [sha256(data).hexdigest() for data in (elf, files["tag.S"].encode())]
    wanted = [
        "return reveal(difference == 0);",
        "f.elf holds that code",
        "result latch",
        "z3-solver",
    ]
    assert all(text in page for text in (*digests, *wanted, "A leakage test did not pass"))
    assert "<script" not in page and str(tmp_path) not in page and page.count("<img") == 2
    commands = re.findall(r"(?m)^(?:<pre[^>]*>)?maskc (.*)", page)
    assert [maskc(*command.split()).status for command in commands] == [0, 0, 0, 1]
    assert "other code" in maskc("evidence", "tag.mask", "--order", 2, "--leak", "a.json").err
    assert "no whole record" in maskc("evidence", "tag.mask", "--leak", "f.elf").err
    if shutil.which("chromium"):
        flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
        command = ["chromium", *flags, f"--user-data-dir={tmp_path}/profile", "tag.evidence.html"]
        dom = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
        assert "<h3>matches: MIMO-SNI at order 1" in dom and "<script" not in dom
