"""The page."""

import re

import numpy as np
from closure_cases import (
    NAMES,
    Page,
    built_map,
    samples,
)

import pyqmap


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


def test_a_failed_reports_cuts_notes_and_description_stay_text(tmp_path):
    words = "<u a='&amp;'>{{ 1 + 1 }}\x07"
    shown = "<u a='&amp;'>{{ 1 + 1 }}\\x07"
    sim, data = (table | {words: np.ones(3000)} for table in samples(3000))
    cuts = {f"failed {words}": lambda t: t.y > 1, f"blind {words}": lambda t: t.y < 99}
    report = pyqmap.closure(built_map(shift=2.0), sim, data, sim_weight=words, cuts=cuts)
    sizes, shares = {"sim": 3000, "data": 3000}, {"sim": 1.0, "data": 1.0}
    report._describe({f"title {words}": f"text {words}"}, sizes, shares, is_jagged=False)
    report.save(tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert "u" not in {tag for tag, _ in page.tags}
    assert "\x07" not in page.text
    assert f"failed {shown}." in page.text.partition("What failed")[2].partition("Column")[0]
    for before in "the cut blind ", "title ", "text ", "Simulation's weights":
        assert before + shown in page.text


def test_links_lead_to_the_sections_that_are_not_empty():
    sim, data = samples(300)
    source = pyqmap.closure(pyqmap.fit(sim, data, y="y"), sim, data)._page()
    links = re.findall('<a href="#(.*)">(.*)</a>', source)
    assert links == re.findall('<h2 id="(.*)">(.*)</h2>', source)
    titles = {title for _, title in links}
    assert "Distributions" in titles
    assert not titles & {"Controls", "Correlations", "Derived quantities", "Quantile profiles"}
