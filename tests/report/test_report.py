import html
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest

import bsmscout
from bsmscout.errors import InputError
from bsmscout.figures import labels
from bsmscout.figures.colouring import colouring
from bsmscout.figures.curves import histogram
from bsmscout.report import write
from bsmscout.report.contents import Contents
from bsmscout.report.gallery import Gallery
from bsmscout.report.planes import draw_planes
from bsmscout.report.progress import arrivals
from report.known import words

MARKUP = "<script>document.title='run'</script><img src=x>"
MANIFEST = {
    "parameters": {
        "x": {"range": [0, 2], "label": r"$\frac{x$ " + MARKUP, "unit": MARKUP},
        "y": {"range": [1, 100], "map": "log", "label": "$m_y$", "unit": "GeV^2"},
        "mu": {"range": [1, 5], "map": "signed"},
    },
    "derived": {"r": "x^2 + (log10(y) - 1)^2", "root": "sqrt(mu + 4)"},
    "constraints": {"r": {"max": 0.81}, "root": {"min": 0}, "near": {"on": "x", "max": 0.3, "enforce": False}},
    "sampler": {"use": "random"},
    "run": {"runs": 2, "evaluations": 20_000, "seed": 1},
    "report": {"planes": [["x", "y"]]},
}


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    return bsmscout.run(MANIFEST, out=tmp_path_factory.mktemp("scans") / "<b>disc", quiet=True)


@pytest.fixture(scope="module")
def page(scan):
    return write(scan)


def test_the_page_opens_with_the_answer_and_links_its_pdfs(scan, page):
    text = words(page)
    assert f"{len(scan.points(status='valid')):,} valid points in 20,000 evaluations" in text
    assert "The range of x and mu ends at the box" in text
    assert f"root is NaN {len(scan.points(status='failed')):,}" in text
    assert "follow a uniform sample" in text and "reflect the sampler" not in text
    links = re.findall(r'href="([^#"]+)"', page.read_text())
    assert "report-figures/plane-x-y.pdf" in links
    assert all((page.parent / link).read_bytes().startswith(b"%PDF") for link in links)


def test_only_ends_at_the_box_are_marked(scan):
    (ranges,) = Contents([scan]).ranges
    marks = {name: [(low.at_box, high.at_box) for low, high in ranges.stretches(name)] for name in scan.parameters}
    assert marks == {"x": [(True, False)], "y": [(False, False)], "mu": [(False, True), (True, True)]}
    assert float(ranges.stretches("y")[0][1].text) == pytest.approx(scan.points(status="valid").y.max(), rel=1e-3)


class Keeping(Gallery):
    def add(self, figure, name, caption):
        return figure, caption


def test_limits_are_drawn_on_their_plane_from_the_scans_own_tables(tmp_path):
    (tmp_path / "limit.csv").write_text("1,1\n100,10000\n")
    (tmp_path / "hole.csv").write_text("2,20\n4,20\n4,50\n2,50\n")
    constraints = {
        "lz": {"use": "curve", "on": ["m", "s"], "file": str(tmp_path / "limit.csv"), "allow": "below", "log": True},
        "hole": {"use": "region", "on": ["s", "m"], "file": str(tmp_path / "hole.csv"), "allow": "outside"},
    }
    parameters = {"m": {"range": [1, 100]}, "s": {"range": [1, 100]}}
    manifest = {**MANIFEST, "parameters": parameters, "derived": {}, "constraints": constraints, "report": {}}
    result = bsmscout.run(manifest, out=tmp_path / "scan", set={"run.evaluations": 50}, quiet=True)
    (tmp_path / "limit.csv").unlink()
    ((figure, _),) = draw_planes(Contents([result], []), Keeping(tmp_path), None)
    (m, s), hole = figure.axes[0].lines[0].get_data(), figure.axes[0].lines[1].get_xydata()
    assert len(m) > 100 and s == pytest.approx(m**2, nan_ok=True)
    assert [*np.nanmin(hole, axis=0), *np.nanmax(hole, axis=0)] == [20, 2, 50, 4]
    assert [text.get_text() for text in figure.axes[0].get_legend().texts] == ["lz", "hole"]


def test_a_plane_holds_every_point_where_its_axes_say(scan, tmp_path):
    ((figure, _),) = draw_planes(Contents([scan], []), Keeping(tmp_path), None)
    axes, valid = figure.axes[0], scan.points(status="valid")
    assert (axes.get_yscale(), axes.get_ylabel()) == ("log", "$m_y$ [GeV$^{2}$]")
    x, y = (axes.transScale + axes.transLimits).transform(valid[["x", "y"]].to_numpy()).T
    expected = np.histogram2d(y, x, 100, [(0, 1), (0, 1)])[0]
    np.testing.assert_array_equal(axes.collections[0].get_array().filled(0), expected)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_browser_images_load_and_markup_stays_text(page, tmp_path):
    facts = """{title: d.title, heading: d.querySelector('h1').textContent, scripts: d.scripts.length,
        images: [...d.images].map(i => i.naturalWidth), text: d.body.textContent,
        overflow: d.documentElement.scrollWidth - d.documentElement.clientWidth}"""
    shutil.copy(page, tmp_path / "page.html")
    (tmp_path / "probe.html").write_text(
        '<iframe src="page.html" width="420" onload="const d = this.contentDocument;'
        f'document.body.textContent = JSON.stringify({facts})"></iframe>'
    )
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync allow-file-access-from-files dump-dom" + " no-sandbox" * (os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path / 'profile'}"]
    dom = subprocess.run([*command, (tmp_path / "probe.html").as_uri()], capture_output=True, text=True, timeout=120)
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", dom.stdout, re.DOTALL)[1]))
    assert (seen["title"], seen["heading"], seen["scripts"], seen["overflow"]) == (
        "<b>disc · bsmscout",
        "<b>disc",
        0,
        0,
    )
    assert len(seen["images"]) == 5 and min(seen["images"]) > 600
    assert MARKUP in seen["text"]


def test_scans_are_compared_from_the_command_line(scan, tmp_path):
    changes = {"sampler.use": "cmaes", "run.evaluations": 1200, "run.keep": "valid", "derived.root": "1"}
    other = bsmscout.run(MANIFEST, out=tmp_path / "search", set=changes, quiet=True)
    command = [sys.executable, "-m", "bsmscout", "report", scan.folder, other.folder, "--plane", "mu,r"]
    subprocess.run([*command, "--colour", "pass_near"], cwd=tmp_path, check=True, capture_output=True)
    text = words(tmp_path / "comparison.html")
    assert "For search, these histograms reflect the sampler" in text
    assert f"Valid {scan.summary['counts']['valid']:,} {other.summary['counts']['valid']:,}" in text
    assert {"plane-mu-r-pass_near.pdf", "path-2.pdf"} < {file.name for file in tmp_path.glob("*-figures/*")}


def test_compared_scans_count_the_cells_of_one_grid(scan, tmp_path):
    narrow = bsmscout.run(MANIFEST, out=tmp_path, set={"constraints.r.max": 0.2}, quiet=True)
    study = Contents([scan, narrow], [("r", "r")])
    wide, few = (len(arrivals(study, survey)["r", "r"]) for survey in study.surveys)
    assert few == pytest.approx(wide * 0.2 / 0.81, abs=2)


def test_cells_are_counted_on_the_axes_that_are_drawn(tmp_path):
    changes = {"derived.steep": "10^(-9*x)", "constraints.mu": {"min": 4.6}, "report.planes": [["mu", "steep"]]}
    result = bsmscout.run(MANIFEST, out=tmp_path, set=changes, quiet=True)
    study = Contents([result], [])
    ((figure, _),) = draw_planes(study, Keeping(tmp_path), None)
    axes, valid = figure.axes[0], result.points(["mu", "steep"], status="valid")
    assert axes.get_yscale() == "log" and axes.get_xlim()[0] > 4
    drawn = np.histogram2d(*(axes.transScale + axes.transLimits).transform(valid.to_numpy()).T, 100, [(0, 1), (0, 1)])
    assert len(arrivals(study, study.surveys[0])["mu", "steep"]) == np.count_nonzero(drawn[0])


def test_one_parameter_no_valid_point_and_not_finished(tmp_path):
    manifest = {"parameters": {"x": {"range": [0, 1]}}, "constraints": {"x": {"min": 2}}, "sampler": {"use": "random"}}
    scan = bsmscout.run(manifest, out=tmp_path, set={"run.evaluations": 30}, quiet=True)
    live = {key: value for key, value in scan.summary.items() if key != "metrics"} | {"state": "running", "budget": 99}
    (tmp_path / "summary.json").write_text(json.dumps(live))
    text = words(write(tmp_path))
    assert (
        "not finished: 30 of 99" in text and "No valid point in 30 evaluations" in text and "It misses x by 1" in text
    )


def test_histograms_follow_the_weights_of_a_uniform_sample(scan, tmp_path):
    shutil.copytree(scan.folder, tmp_path / "scan")
    chosen = scan.points(["point", "x"], status="valid")[::2]
    chosen.assign(weight=1 + 9.0 * (chosen.x > 0.5))[["point", "weight"]].to_parquet(tmp_path / "scan/sample.parquet")
    study = Contents([bsmscout.load(tmp_path / "scan")], [])
    expected = np.array([(chosen.x < 0.5).sum(), 10 * (chosen.x > 0.5).sum(), 0, 0])
    np.testing.assert_allclose(histogram(study.surveys[0], "x", study.scale("x"), 4), expected / expected.sum())


def test_colours_from_a_table_are_joined_on_point(scan, tmp_path):
    points = scan.points(["point", "x"], status="valid")
    table = points.assign(status=np.where(points.x < 0.4, "valid", "excluded"))[:9:-1]
    table.to_csv(path := tmp_path / "later.csv", index=False)
    colours = colouring(study := Contents([scan], []), "status", [path])
    painted = colours.paints[0].of({"point": points.point.to_numpy()})
    assert colours.scale is None and np.isnan(painted[:10]).all()
    assert (painted[10:] == (points.x[10:] < 0.4)).all()
    table.assign(x=table.x + 0.1).to_csv(path, index=False)
    with pytest.raises(InputError, match="was not made from the scan"):
        colouring(study, "status", [path])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"colour": "rot"}, "Did you mean 'root'"),
        ({"planes": [["x", "mu2"]]}, "Did you mean 'mu'"),
        ({"planes": [["x"]]}, "two columns"),
        ({"tables": "later.csv"}, "a column to colour by"),
        ({"out": "manifest.toml"}, r"ends in \.html"),
    ],
)
def test_bad_requests_are_refused(scan, options, message):
    with pytest.raises(InputError, match=message):
        write(scan, **options)


def test_the_page_stays_out_of_the_scans_own_data(scan):
    with pytest.raises(InputError, match="part of the scan"):
        write(scan, scan.folder / "points/report.html")


def test_numbers_are_never_rounded_into_another_meaning():
    assert labels.span(125.0901, 125.0909) == ("125.0901", "125.0909")
    assert (labels.percent(0.99999), labels.percent(1), labels.number(2.5e7)) == ("99.999%", "100%", "2.5e7")


def test_the_manuals_figure_is_drawn(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = bsmscout.run
    monkeypatch.setattr(bsmscout, "run", lambda manifest, out, set: run(manifest, out, set={"sampler.use": "random"}))
    manual = (Path(__file__).parents[2] / "docs/report.md").read_text()
    with matplotlib.rc_context({"backend": "agg"}):
        exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], {})
    assert (tmp_path / "singlet.pdf").read_bytes().startswith(b"%PDF")
