import json
import re
import socket
from xml.etree import ElementTree

import pytest

from maskc.cli import api
from tests.support.commands import (
    LEAKY_GADGET,
    PROBING_GADGET,
    PRODUCT,
    SOUND_GADGET,
    TAG,
    maskc,
    save,
)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def folder(tmp_path):
    files = {
        "good.mask": PRODUCT,
        "<leaky & é>\x01.mask": LEAKY_GADGET,
        "deep/paper.mask": f"//! Unproven: as the paper has it.\n{PROBING_GADGET}",
        "even.mask": f'assert SHARES == 4, "four shares only";\n{PRODUCT}',
        "helper.mask": "fn same(x: u8) -> u8 { return x; }",
        ".hidden/broken.mask": "fn",
    }
    for name, text in files.items():
        save(tmp_path / "specs" / name, text)
    return "specs"


def statuses(*args):
    status, out, _ = maskc("verify", *args, "--format", "json")
    found = json.loads(out)
    assert found["exit_status"] == status
    return status, {file["file"].removeprefix("specs/"): file["status"] for file in found["files"]}


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_folder_lists_what_it_skips(folder, jobs):
    assert statuses(folder, "--jobs", jobs) == (
        1,
        {
            "<leaky & é>\x01.mask": "refuted",
            "deep/paper.mask": "skipped",
            "even.mask": "skipped",
            "good.mask": "checked",
            "helper.mask": "skipped",
        },
    )


@pytest.mark.parametrize(
    ("name", "expected"), [("deep/paper", 3), ("even", 2), ("helper", 2), ("good", 0), ("gone", 2)]
)
def test_a_named_file_is_never_skipped(folder, name, expected):
    assert maskc("verify", f"specs/{name}.mask").status == expected


def test_using_an_unproven_module_is_not_skipped(folder, tmp_path):
    user = "use paper;\nexport fn f(x: secret u8) -> secret u8 { return paper.twin(x); }"
    save(tmp_path / "specs/deep/user.mask", user)
    assert statuses("specs/deep") == (
        3,
        {"deep/paper.mask": "skipped", "deep/user.mask": "unproven"},
    )


def test_verifying_nothing_is_no_success(folder, tmp_path):
    (tmp_path / "empty").mkdir()
    assert maskc("verify", "empty").status == maskc("verify", "specs/deep").status == 2


def test_a_broken_file_does_not_hide_the_others(folder, tmp_path):
    save(tmp_path / "specs/broken.mask", "fn")
    status, out, err = maskc("verify", folder)
    assert status == 2
    assert err.startswith("specs/broken.mask:1:")
    assert "(refuted)" in out
    assert "files skipped: 3; files with errors: 1" in out


def test_junit(folder):
    status, out, _ = maskc("verify", folder, "--format", "junit", "--jobs", "1")
    root = ElementTree.fromstring(out)
    assert (status, root.get("failures"), root.get("skipped")) == (1, "1", None)
    assert sum(int(suite.get("skipped")) for suite in root) == 3
    assert int(root.get("tests")) == len(root.findall("testsuite/testcase"))
    (case,) = root.findall(".//testcase[failure]")
    assert case.get("classname") == "specs/<leaky & é>?.mask"
    assert "z[j] ^= r ^ ((a[i] & b[j])" in case.find("failure").text


def test_sarif(folder, tmp_path):
    status, out, _ = maskc("verify", folder, "--format", "sarif", "--out", "o/r.sarif", "-j", "1")
    assert (status, out.splitlines()[-1].endswith("files skipped: 3")) == (1, True)
    (run,) = json.loads((tmp_path / "o/r.sarif").read_text())["runs"]
    (result,) = run["results"]
    assert result["ruleId"] in {rule["id"] for rule in run["tool"]["driver"]["rules"]}
    place = result["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "specs/%3Cleaky%20%26%20%C3%A9%3E%01.mask"
    assert place["region"]["startLine"] == 10


@pytest.mark.parametrize(
    ("name", "expected"), [("probing", 0), ("ni", 0), ("sni", 0), ("pini", 1), ("mimo-sni", 1)]
)
def test_property_replaces_the_stated_claims(tmp_path, name, expected):
    save(tmp_path / "g.mask", SOUND_GADGET)
    assert maskc("verify", "g.mask", "--property", name, "--order", "2").status == expected


def test_a_probing_leaf_is_proved_alone_only(tmp_path):
    save(tmp_path / "once.mask", PROBING_GADGET)
    save(tmp_path / "twice.mask", PROBING_GADGET.replace("twin(x);", "twin(twin(x));"))
    assert maskc("verify", "once.mask", "--property", "probing").status == 0
    assert maskc("verify", "twice.mask", "--property", "probing").status == 3


def test_a_timeout_is_neither_a_proof_nor_a_citation():
    status, out, _ = maskc(
        "verify", "gadgets.multiply", "--order", "6", "--timeout", "0.001", "-j1"
    )
    assert status == 3
    assert "  unproven isw_and<u32>: SNI at order 6" in out


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_report(tmp_path):
    from dask.distributed import LocalCluster

    save(tmp_path / "tag.mask", TAG)
    args = ("verify", "tag.mask", "--order", "2", "--timeout", "987")
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        remote = maskc(*args, "--scheduler", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks > 0
    assert (remote.status, remote.out) == (0, maskc("verify", "tag.mask", "--order", "2").out)


@pytest.mark.slow
def test_a_scheduler_that_does_not_answer(tmp_path, monkeypatch):
    monkeypatch.setattr("maskc.verify.executor.CONNECT_SECONDS", 1)
    save(tmp_path / "tag.mask", TAG)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        status, _, err = maskc("verify", "tag.mask", "--timeout", "986", "--scheduler", address)
    assert (status, "cannot reach the Dask scheduler" in err) == (2, True)


def test_firmware_must_hold_the_checked_code(tmp_path):
    from maskc.verify.execution.toolchain import Firmware

    options = api.Options(target=api.Target.M4)
    files = api.build(save(tmp_path / "p.mask", PRODUCT), options).files()
    (tmp_path / "p.elf").write_bytes(Firmware(files, None).link(["masked_p_product"]).elf)
    command = ("verify", "p.mask", "--target", "m4", "--elf", "p.elf")
    status, out, _ = maskc(*command)
    assert (status, "checked  product: p.elf holds that code" in out) == (0, True)
    status, out, _ = maskc(*command, "--leakage", "value")
    assert (status, "rejected product: p.elf holds that code" in out) == (1, True)


def test_a_maskverif_file_with_its_suffix_in_capitals(tmp_path):
    text = maskc("export", "gadgets.refresh", "isw<u32>", "--format", "maskverif").out
    save(tmp_path / "REFRESH.MV", text)
    (result,) = api.verify([tmp_path])
    assert [finding.status for finding in result.findings] == [api.Status.CHECKED]


FROM_THE_SIXTH = """\
fn same(a: inout [u32]) { }
gadget g(a: inout secret [u32]) is sharewise computes same(a) {
    for i in FIRST..len(a) { a[i] *= a[i]; }
}
export fn f(a: inout secret [u32]) { g(a); }
"""


@pytest.mark.parametrize(("first", "status", "word"), [(5, 1, "refuted"), (500, 3, "unproven")])
def test_trials_never_pass_a_gadget_of_ones_own(tmp_path, first, status, word):
    result = maskc("verify", save(tmp_path / "g.mask", FROM_THE_SIXTH.replace("FIRST", str(first))))
    assert result.status == status and re.search(f"{word} +g_g: computes", result.out)


def test_a_witness_names_the_operands_that_its_probe_sees(tmp_path):
    text = """gadget g(a: secret mod<3329>) -> secret mod<3329> is ni computes a {
        let r = random<mod<3329>>();
        let x = a[0] + r;
        let y = a[1] + r;
        let sum = x + y;
        return [sum, -2 * r];
    }"""
    assert "sum with its operands x and y" in maskc("verify", save(tmp_path / "g.mask", text)).out


def test_a_gadget_that_is_not_examined_is_named(tmp_path):
    text = """gadget used(x: secret u8) -> secret u8 is sharewise computes x { return x; }
        gadget idle<T>(x: secret T) -> secret T is ni computes x { return x; }
        export fn f(x: secret u8) -> secret u8 { return used(x); }"""
    out = maskc("verify", save(tmp_path / "g.mask", text), "--format", "json").out
    assert json.loads(out)["files"][0]["unexamined"] == ["idle"]


def test_sarif_has_what_github_needs(tmp_path):
    out = maskc("verify", save(tmp_path / "g.mask", "fn f() }"), "--format", "sarif").out
    (run,) = json.loads(out)["runs"]
    assert all(
        r["fullDescription"]["text"] and r["help"]["text"] for r in run["tool"]["driver"]["rules"]
    )
    assert "`}}`" in run["results"][0]["message"]["text"]


def test_a_shipped_gadget_does_not_stand_in_for_its_namesake(tmp_path):
    text = """gadget isw<T>(x: secret T) -> secret T is sni computes x { return x; }
        export fn f(x: secret u8) -> secret u8 { return refresh(x); }"""
    out = maskc("verify", save(tmp_path / "g.mask", text), "--format", "json").out
    assert json.loads(out)["files"][0]["unexamined"] == ["isw"]
