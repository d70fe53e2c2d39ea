"""The impact report's summary, figures and page."""

import numpy as np
import pytest
from closure_cases import NAMES, Page, samples
from impact_cases import map_with_members

import pyqmap

QMAP = map_with_members(NAMES)
EVENTS = dict(zip(NAMES, samples(2000, "same")[0].values(), strict=True))
EVENTS[NAMES[1]] = np.sign(EVENTS[NAMES[1]])


@pytest.fixture(scope="module")
def report():
    return pyqmap.impact(QMAP, EVENTS, cuts={"<u>high": lambda t: t[NAMES[2]] > 1})


def test_the_figure_has_the_mean_shift_the_replicas_band_and_the_variations(report):
    def means(qmap):
        shifts = qmap.map_events(EVENTS)[NAMES[2]] - EVENTS[NAMES[2]]
        return [shifts[EVENTS[NAMES[1]] == sign].mean() for sign in (-1, 1)]

    [(name, figure)] = report.figures.items()
    assert (name, len(figure.axes)) == (f"shift/{NAMES[2]}", 3)
    points, band = figure.axes[1].containers
    assert list(points.lines[0].get_ydata()) == pytest.approx(means(QMAP))
    spread = np.std(list(map(means, QMAP.replicas)), axis=0, ddof=1)
    assert [bar.get_height() for bar in band] == pytest.approx(2 * spread)
    [varied] = (line for line in figure.axes[1].lines if line.get_label() == "Variation wide")
    assert varied.get_ydata() == pytest.approx(means(QMAP.variations["wide"]))


def test_the_page_opens_with_the_efficiencies_and_keeps_names_as_text(report, tmp_path):
    report.save(tmp_path / "impact.html")
    page = Page((tmp_path / "impact.html").read_text("utf-8"))
    assert not {"script", "u"} & {tag for tag, _ in page.tags}
    assert len(page.pictures()) == 1
    high = report.metrics["cuts"]["<u>high"]
    difference = high["variations"]["wide"] - high["after"]
    row = "<u>high {before:.1%} {after:.1%} ± {statistical:.1%} {0:+.1%}".format(difference, **high)
    for text in page.text.partition("Which inputs drive")[0], str(report):
        assert row in " ".join(text.split())
        assert f"{report.metrics['uncovered_share']:.2%}" in text
    assert "corrected by extrapolation" in page.text
    assert "\x1b" not in page.text + str(report)
