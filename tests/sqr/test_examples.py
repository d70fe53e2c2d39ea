"""The examples, at a small size."""

import csv
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"


def example(name):
    spec = spec_from_file_location(name, EXAMPLES / f"{name}.py")
    spec.loader.exec_module(module := module_from_spec(spec))
    return module


def test_location(tmp_path):
    figures = example("location").main(tmp_path, steps=200, fresh_rows=6000, held_out_rows=6000)
    assert figures["default"]["distance"] < 0.15
    assert figures["default"]["before"] < 0.03
    assert figures["undertrained"]["before"] > 0.05
    assert max(row["after"] for row in figures.values()) < 0.03
    with (tmp_path / "location-loss.csv").open() as file:
        assert {row["network"] for row in csv.DictReader(file)} == set(figures)
    assert len(list(tmp_path.glob("*.png"))) == 2


def test_tuning(tmp_path):
    figures = example("tuning").main(tmp_path, rows=20_000, steps=200)
    assert figures["mass, through the map"] == pytest.approx(91, abs=1)
    assert figures["mass, without the map"] > 95
    assert figures["gain, through the map"] == pytest.approx(1, abs=0.01)
    assert figures["error, from the gradient"] == pytest.approx(
        figures["error, from throws"], rel=0.1
    )
    assert (tmp_path / "tuning.png").is_file()
