"""The page, the figures and the summary."""

import base64
import pickle
import re
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from closure_cases import ALPHAS, built_map, samples, stage
from matplotlib.figure import Figure

import pyqmap
from pyqmap._model import Model

NAMES = ("$\\frac{$ & 光子", "_z\x1b[0m", '"><script>alert(1)</script>')


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def pictures(self):
        sources = [attrs["src"] for tag, attrs in self.tags if tag == "img"]
        return [ElementTree.fromstring(base64.b64decode(s.partition(",")[2])) for s in sources]


@pytest.fixture(scope="module")
def report():
    sim, data = (dict(zip(NAMES, table.values(), strict=True)) for table in samples(3000))
    qmap = built_map(NAMES, ranges=((-3, 3), (-3, 3)))
    return pyqmap.closure(qmap, sim, data, derived={"<b>$x$": lambda t: t[NAMES[2]] ** 2})


@pytest.fixture(scope="module")
def source(report, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    with matplotlib.rc_context({"text.usetex": True}):  # the user's settings must not apply
        report.save(path)
        assert matplotlib.rcParams["text.usetex"]
    assert list(path.parent.iterdir()) == [path]
    return path.read_text(encoding="utf-8")


def test_page_opens_with_the_verdicts_and_has_every_section(report, source):
    text = Page(source).text
    distance = f"{report.metrics['columns'][NAMES[2]]['ks_after']:.4f}"
    assert text.index(f"{NAMES[2]}pass") < text.index(distance) < text.index("Distributions")
    assert len(re.findall("<h2", source)) == 12


def test_page_needs_no_other_file(report, source):
    page = Page(source)
    links = [v for _, attrs in page.tags for name, v in attrs.items() if name in ("src", "href")]
    assert all(link.startswith(("#", "data:image/")) for link in links)
    assert len(page.pictures()) == len(report.figures) == 10


def test_names_stay_text(report, source):
    page = Page(source)
    assert "script" not in {tag for tag, _ in page.tags}
    labels = {"".join(node.itertext()) for svg in page.pictures() for node in svg.iter()}
    for name in NAMES[0], "_z\\x1b[0m", NAMES[2], "<b>$x$":
        assert name in page.text
        assert name in labels
    assert "\x1b" not in str(report)


def test_figures_are_matplotlib_objects_that_show_the_histograms(report):
    figure = report.figures[f"distribution/{NAMES[2]}"]
    assert isinstance(figure, Figure)
    shares = [patch.get_data().values.sum() for patch in figure.axes[0].patches]
    assert shares == pytest.approx([1, 1], abs=0.02)


def test_notebook_gets_the_page(report, source):
    [(tag, attrs)] = Page(report._repr_html_()).tags
    assert tag == "iframe"
    assert Page(attrs["srcdoc"]).text == Page(source).text


def test_drawn_report_pickles(report, source):
    assert list(pickle.loads(pickle.dumps(report)).figures) == list(report.figures)


def test_report_pickles_with_the_weights_and_without_the_events():
    report = pyqmap.closure(built_map(), *samples(20_000))
    content = pickle.dumps(report)
    assert len(content) < 50_000 + 2 * 8 * 20_000
    assert pickle.loads(content).metrics == report.metrics


def test_failure_stands_out(tmp_path):
    report = pyqmap.closure(built_map(shift=1.0), *samples(3000))
    assert str(report).startswith("Closure: fail, on 3,000 simulated and 3,000 data events")
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        report.save(tmp_path / "absent" / "report.html")


def test_metrics_need_no_plotting_library(tmp_path):
    script = """
import sys
sys.modules.update(dict.fromkeys(["matplotlib", "mplhep", "awkward", "pyarrow", "sklearn"]))
import numpy as np, pyqmap
sim, data = ({"x": x, "y": y} for x, y in np.random.default_rng(0).normal(size=(2, 2, 300)))
qmap = pyqmap.fit(sim, data, x="x", y="y", alphas=[0.2, 0.8])
report = pyqmap.closure(qmap, sim, data, derived={"twice": lambda table: 2 * table["y"]})
print(report.metrics["events"]["sim"], report._repr_html_())
report.save("report.html")
"""
    run = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=tmp_path
    )
    assert run.stdout == "300 None\n", run.stderr
    assert "ImportError: drawing the report needs matplotlib" in run.stderr
    assert "pyqmap[plot]" in run.stderr
    assert not list(tmp_path.iterdir())


def test_degenerate_columns_are_drawn(tmp_path):
    rng = np.random.default_rng(0)
    sim, data = (
        {
            "constant": np.full(15, 1e7),
            "flag": rng.random(15) < 0.5,
            "y": np.r_[1e30, rng.normal(size=14)].astype(np.float32),
        }
        for _ in range(2)
    )
    qmap = pyqmap.QuantileMap(Model(("constant", "flag"), ALPHAS, (stage(),)))
    pyqmap.closure(qmap, sim, data).save(tmp_path / "report.html")
    assert "nan" not in Page((tmp_path / "report.html").read_text(encoding="utf-8")).text.split()


def test_target_that_is_all_atom_in_simulation_is_drawn(tmp_path):
    rng = np.random.default_rng(0)
    sim = {"x": rng.random(400), "y": np.zeros(400)}
    data = {"x": rng.random(400), "y": rng.normal(size=400).clip(0)}
    qmap = pyqmap.fit(sim, data, x="x", y=pyqmap.Target("y", atom=0), alphas=[0.1, 0.5, 0.9])
    report = pyqmap.closure(qmap, sim, data)
    report.save(tmp_path / "report.html")
    assert report.metrics["columns"]["y"]["median_shift"] is None
    assert "training sample" in (tmp_path / "report.html").read_text(encoding="utf-8")
