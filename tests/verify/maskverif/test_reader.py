import json
import random
import re

import pytest

from maskc.cli import api
from tests.support.commands import maskc, save

ISW = """\
(* ISW (* with a nested comment *) and a "quote *)
proc isw:
  inputs: a[0:1], b = u + v
  outputs: z[0:1]
  randoms: r;
  z[0] := a[0] * u + r;
  z[1] = ![a[1] * v + (r + a[0] * v + a[1] * u)];
end
"""
WORDS = """\
bij op #add : w32 -> w32 -> w32 end
op #shl : w32 -> w32 end
proc g:
  public inputs: w32 p
  inputs: w32 a[0:1]
  outputs: w32 z[0:1]
  shares: w32 t[0:1]
  randoms: w32 r[0:0];
  t := a &w32 (0xFF : w32) ^w32 ~w32 [p, p];
  BODY
end
noglitch SNI g
"""


def proc(body, command="noglitch NI g", shares=2):
    last = shares - 1
    header = f"inputs: a[0:{last}] outputs: z[0:{last}] randoms: r[0:{last}];"
    return f"proc g: {header}\n{body}\nend\n{command}\n"


@pytest.fixture
def verdicts(tmp_path):
    def run(text, **request):
        (result,) = api.verify([save(tmp_path / "g.mv", text)], api.Request(**request))
        if result.error:
            raise result.error
        return " ".join(finding.status.value for finding in result.findings)

    return run


def test_every_verdict_of_the_corpus(vectors):
    cases = json.loads((vectors / "gadgets/verdicts.json").read_text())
    for case in cases:
        for name in ("probing", "ni", "sni", "pini"):
            if case[name] is not None:
                request = api.Request(claim=api.Claim(name))
                (result,) = api.verify([vectors / "gadgets" / case["file"]], request)
                (finding,) = result.findings
                assert finding.claim.endswith(f"at order {case['order']}")
                assert finding.status.value == ("checked" if case[name] else "refuted"), finding
    assert len(cases) > 40


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            ISW + "noglitch SNI isw verbose 1 print isw para noprint noglitch Probing isw",
            "checked checked",
        ),
        (ISW.replace("(r + a[0] * v", "r + (a[0] * v") + "noglitch NI isw", "refuted"),
        (proc("z := a + r + r >> 1;", "noglitch SNI g", 3), "checked"),
        (proc("z := a + a << 1;", shares=3), "refuted"),
        (proc("z := a + a << 3;", shares=3), "checked"),
        (proc("z[0,2:1] := [a0, a2, a1];", shares=3), "checked"),
        (proc("z[0] := a[0] + a[1] + r[0]; z[1] := r[0];"), "refuted"),
        (proc("z[0] = {a[0] + a[1] + r[0]}; z[1] := r[0];"), "checked"),
        (proc("z[0] = {a[0] + a[1]}; z[1] := r[0];"), "refuted"),
        (proc("x <- a[0] + a[1]; z[0] = {x + r[0]}; z[1] := r[0];"), "checked"),
        (proc("x <- a[0] + a[1]; z[0] := x + r[0]; z[1] := r[0];"), "refuted"),
        (proc('z := a; leak both (a[0], r[0] + a[1]) "text (*";'), "checked"),
        (proc("z := a; leak both (a[0], a[1]);"), "refuted"),
        (proc("x := a[0]; x := a[1]; z := a;"), "checked"),
        (proc("x := a[0]; x := a[1]; z := a;", "noglitch transition NI g"), "refuted"),
        (
            proc(
                "x := a[0] + a[1]; z := a;", "noglitch order 1 NI g noglitch order 1 Probing g", 3
            ),
            "refuted checked",
        ),
        (proc("z := a;", "noglitch 0:0 SNI g"), "refuted"),
        (proc("z := a;", "noglitch 1:1 SNI g"), "unproven"),
        (proc("z := a;", "NI g"), "unproven"),
        (proc("z := a + a >> 1;", "NI g"), "refuted"),
        (WORDS.replace("BODY", "z := t ^w32 [r0, r0];"), "checked"),
        (WORDS.replace("BODY", "z := #add(#shl(t), [r0, r0]);"), "checked"),
        (WORDS.replace("BODY", "z := #add(t, #shl([r0, r0]));"), "unproven"),
        (WORDS.replace("BODY", "z := #add(t, [r0, r0]);").replace("bij ", ""), "unproven"),
        (WORDS.replace("BODY", "z[0] := #add(r0, r0); z[1] := #add(z[0], t[1]);"), "unproven"),
    ],
)
def test_the_language(verdicts, text, expected):
    assert verdicts(text) == expected


@pytest.mark.parametrize(("operand", "expected"), [("b", "checked"), ("a", "refuted")])
def test_calls_are_inlined_with_fresh_randoms(verdicts, tmp_path, operand, expected):
    save(tmp_path / "isw.mv", ISW + proc("z := a + [r0, r0];", ""))
    text = f"""read_file isw.mv
    proc f: inputs: a[0:1] outputs: z[0:1] shares: b[0:1], c[0:1];
      (c) = g(a); b = g(c); z = isw(a, {operand});
    end noglitch SNI f"""
    assert verdicts(text) == expected


def test_property_and_order_flags(tmp_path):
    file = save(tmp_path / "g.mv", proc("x := a[0] + a[1]; z := a;", "", 3))
    assert "give --property" in maskc("verify", file).err
    flags = [["--order", "1"], [], ["--order", "3"], ["--order", "0"]]
    statuses = [maskc("verify", file, "--property", "probing", *f).status for f in flags]
    assert statuses == [0, 1, 1, 2]


def test_an_impossible_command_costs_the_others_nothing(tmp_path):
    commands = "noglitch Probing g\nnoglitch order 2 Probing g\nnoglitch SNI g\n"
    text = "proc g: inputs: x[0:1] outputs: y[0:1] randoms: m;"
    text += f" y[0] := x[0] + m; y[1] := x[1] + m; end\n{commands}"
    status, out, _ = maskc("verify", save(tmp_path / "g.mv", text))
    assert [line.split()[0] for line in out.splitlines()[1:4]] == ["checked", "refuted", "checked"]
    assert status == 1


def test_glitches_are_named_plainly(tmp_path):
    status, out, _ = maskc("verify", save(tmp_path / "g.mv", ISW + "SNI isw"))
    assert (status, "it holds for values, but maskc has no model of glitches" in out) == (3, True)


def test_a_file_as_people_save_it(tmp_path):
    text = (ISW + "(* é *)\tnoglitch SNI isw").replace("\n", "\r\n")
    (tmp_path / "g.mv").write_bytes(text.encode("utf-8-sig"))
    assert maskc("verify", tmp_path / "g.mv").status == 0


def doubling(levels):
    header = "inputs: a[0:1] outputs: z[0:1];"
    procs = [f"proc p{i + 1}: {header} z = p{i}(a); z = p{i}(a); end" for i in range(levels)]
    return "\n".join([f"proc p0: {header} z := a; end", *procs, f"NI p{levels}"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (proc("z := a ^ a;"), "2:8: error: unexpected '^'"),
        (proc("z[0] := 1;"), "2:9: error: unexpected '1'"),
        (proc("z := b;"), "2:6: error: this has 1 elements, where 2 are needed"),
        (proc("z[0] := a[0];"), "`z1` has no value"),
        (proc("z := a ^w8 a;"), "expected w8, found w1"),
        (proc("z := #f(a);"), "there is no operator `#f`"),
        (proc("z = g(a);"), "there is no proc `g`"),
        (proc("z := a;") + proc("z = g(a, a);"), "does not fit the header"),
        (proc("z := a;", "NI h"), "there is no proc `h`"),
        (proc("z := a;", "order 0 NI g"), "at least 1"),
        (proc("z := a;").replace("r[0:1]", "r[0:10], r1[0:1]"), "`r1` is declared twice"),
        (proc("z := a;").replace("a[0:1]", "a[0:1], b[0:2]"), "the same number of shares"),
        (proc("z := a;").replace("r[0:1]", "r[0:999999999]"), "more than 400,000"),
        pytest.param(doubling(40), "more than 400,000", marks=pytest.mark.slow),
        (doubling(70), "nested more than 64"),
        ("\n (* (* *)", "2:2: error: this comment never ends"),
        ("proc g:", "the file ends too early"),
        ("read_file g.mv", "cannot read this file after 64 others"),
        ("read_file gone.mv", "there is no file gone.mv"),
        ("read_ilang g.il", "does not read netlists"),
    ],
    ids=lambda value: value[-30:],
)
def test_errors(verdicts, text, message):
    with pytest.raises(api.InputError) as caught:
        verdicts(text)
    assert message in str(caught.value)


def test_deep_expressions(verdicts):
    assert verdicts(proc(f"z := {'(' * 5000}{'~' * 2000}a{')' * 5000};")) == "checked"


@pytest.mark.parametrize("mutants", [300, pytest.param(5000, marks=pytest.mark.slow)])
def test_mutated_files_give_a_verdict_or_an_error(verdicts, mutants):
    rng = random.Random(mutants)
    seeds = [
        ISW
        + proc("z = isw(a, a >> 1); leak l (a0, z1); x <- r0;", "noglitch transition 0:1 SNI g"),
        WORDS.replace("BODY", "z = {#add(#shl(t), [r0, r0])};"),
    ]
    tokens = [re.findall(r"[#~^&]?\w+|:=|<-|->|>>|\(\*|\*\)|\S", seed) for seed in seeds]
    pool, answered = [*tokens[0], *tokens[1], "-1", "\0", "é", "99"], 0
    for _ in range(mutants):
        words = list(rng.choice(tokens))
        for _ in range(rng.randint(1, 2)):
            position = rng.randrange(len(words))
            alike = [word for word in pool if word.isalnum() == words[position].isalnum()]
            words[position : position + rng.randint(0, 2)] = rng.sample(alike, rng.randint(0, 1))
        try:
            answered += bool(verdicts(" ".join(words)))
        except api.InputError as error:
            assert error.message
    assert answered > mutants / 50
