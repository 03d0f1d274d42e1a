import re
import shutil
import subprocess
from collections import Counter
from html import unescape
from pathlib import Path

import pytest

from maskc.cli import api
from maskc.cli.explain.diagram import Role, diagram, diagrams
from maskc.cli.explain.drawing import BOX_WIDTH, layout
from maskc.cli.explain.explanation import Explanation, Measurement
from maskc.cli.explain.folding import MOST_BOXES, folded
from maskc.cli.measure import measure
from tests.support.commands import PRODUCT, TAG, maskc, save

MARKUP = "// </td><script>document.title = 'run'</script> & é\n"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "p.mask", MARKUP + PRODUCT + TAG)


def test_the_page_is_self_contained_and_keeps_text_as_text(tmp_path):
    status, out, _ = maskc("explain", "p.mask", "product", "--order", "2", "--strategy", "sni")
    assert status == 0
    assert "inserted refreshes: 1" in out
    page = (tmp_path / "p.product.html").read_text()
    assert "<script" not in page
    assert MARKUP.strip() in unescape(page)
    assert not re.search(r"src=|url\(|@import", page)
    targets = {f"#{name}" for name in re.findall(r' id="([^"]*)"', page)}
    assert {"#f0-3"} <= set(re.findall(r'href="([^"]*)"', page)) <= targets


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_in_a_browser(tmp_path):
    maskc("explain", "p.mask", "product", "--strategy", "sni", "--out", "page.html")
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    command = ["chromium", *flags, f"--user-data-dir={tmp_path}/profile", "page.html"]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert "<title>p.product - maskc explain</title>" in dom
    assert re.search(r'<svg.*class="refresh".*class="leaf".*</svg>', dom, re.DOTALL)


def test_the_lines_add_up_to_the_measurement():
    build = api.build("p.mask", api.Options(2, api.Target.M4, api.Strategy.SNI))
    cost = measure(build, "matches")
    lines = Explanation(build, "matches", Measurement(cost.cycles, cost.profile)).lines
    assert round(sum(facts.cycles for facts in lines.values())) == cost.cycles
    assert 0 < sum(facts.random_bytes for facts in lines.values()) <= cost.random_bytes
    assert lines["p.mask", 8].sharings == {"Boolean"}
    assert lines["p.mask", 8].gadgets["isw_and"] >= 3
    assert lines["p.mask", 10].gadgets["boolean"] == 1


def test_the_diagram_shows_why_a_refresh_is_needed():
    graph = api.build("p.mask", api.Options(strategy=api.Strategy.SNI)).graph
    drawn = diagram(api.export(graph, "product").function)
    roles = [Role.PORT, Role.PORT, Role.REFRESH, Role.LEAF, Role.PORT]
    assert [box.role for box in drawn.boxes] == roles
    assert {(0, 2), (2, 3), (0, 3), (3, 4)} <= drawn.edges
    (_, x0, y0), (_, x1, y1), *below = layout(drawn).boxes
    assert y0 == y1 < below[0][2] < below[1][2] < below[2][2]
    assert abs(x0 - x1) >= BOX_WIDTH


def test_dot():
    status, out, _ = maskc("explain", "p.mask", "matches", "--format", "dot")
    nodes = set(re.findall(r"^ *(\w+) \[label=", out, re.MULTILINE))
    edges = re.findall(r"(\w+) -> (\w+)", out)
    assert (status, out.count("{")) == (0, out.count("}"))
    assert {end for edge in edges for end in edge} == nodes


def test_stages_can_be_printed():
    stages = maskc("explain", "p.mask", "product", "--ir", "list").out.split()
    assert {"plain", "graph", "machine"} < set(stages)
    for stage in (*stages[:2], "graph", "machine"):
        assert "fn " in maskc("explain", "p.mask", "product", "--ir", stage).out
    assert "did you mean `graph`" in maskc("explain", "p.mask", "product", "--ir", "grahp").err
    assert "did you mean `product`" in maskc("explain", "p.mask", "prodcut").err


def test_a_large_graph_is_folded_and_loses_nothing():
    build = api.build(Path(__file__).parents[2] / "examples/speck.mask", api.Options(2))
    whole = max(diagrams(api.export(build.graph, "encrypt").function), key=lambda d: len(d.boxes))
    parts = list(folded(whole))
    assert len(whole.boxes) > MOST_BOXES >= max(len(part.boxes) for part in parts)
    boxes = [box for part in parts for box in part.boxes]
    assert Counter(box for box in boxes if box.detail != "folded") == Counter(whole.boxes)
    assert {box.opens for box in boxes} >= {part.name for part in parts[1:]}
