"""The README, the tutorial and the page on applying run as they are written, in one folder.

They give what the same steps give by hand.
"""

import html
import shlex
import warnings

import awkward as ak
import numpy as np
import pytest
import uproot
from cli_support import read
from programs import ROOT, blocks, percentages, run

import pyqmap
from pyqmap._cli import main

TUTORIAL, APPLYING = "docs/tutorial.md", "docs/applying.md"
PAGE = (ROOT / TUTORIAL).read_text("utf-8")
KEY = ["run", "luminosityBlock", "event"]
TARGETS = {"r9": "r9", "sieie": "sieie", "iso_chg": "pfRelIso03_chg", "iso_all": "pfRelIso03_all"}


def run_the_readme(folder):
    """Its demo is made small, since the tutorial runs the whole one again."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name in ("TRAINING_EVENTS", "MAPPED_EVENTS", "CHECKED_EVENTS", "JOB_EVENTS"):
            patch.setattr(f"pyqmap._demo.steps.{name}", 3000)
        for line in "".join(blocks("sh", "README.md")).splitlines():
            program, *arguments = shlex.split(line, comments=True)
            assert (program, main(arguments)) == ("pyqmap", 0)


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    """The folder, and what was printed by the last command that starts with each pair of words."""
    folder = tmp_path_factory.mktemp("tutorial")
    (folder / "correct.cpp").write_text(*blocks("cpp", APPLYING))
    run_the_readme(folder)
    commands = blocks("sh", TUTORIAL) + blocks("sh", APPLYING)
    return folder, {" ".join(own.split()[:2]): run(own, folder) for own in commands}


def photons(path, era):
    with uproot.open(path) as file:
        t = file["Events"].arrays(filter_name=["Photon_*", "fixed*", *KEY])
    columns = {"pt": t.Photon_pt, "abseta": abs(t.Photon_eta), "rho": t.fixedGridRhoFastjetAll}
    columns |= {"era": np.full(len(t), era)} | {n: t[f"Photon_{c}"] for n, c in TARGETS.items()}
    return columns, [t[name] for name in KEY]


def with_the_endcap(qmap, columns, key):
    with pytest.warns(UserWarning, match="unlike the map's training events in .*'abseta'"):
        return qmap.map_events(columns, key=key)


def assert_is_corrected(friend, source, qmap, suffix=""):
    columns, key = photons(source, "2022")
    in_barrel = (columns["pt"] > 25) & (columns["abseta"] < 1.44)
    with warnings.catch_warnings():  # of the endcap, if the file has photons enough
        warnings.filterwarnings("ignore", ".* unlike the map's training events")
        corrected = qmap.map_events(columns, key=key)
    with uproot.open(friend) as file:
        for name, values in corrected.items():
            found = file["Events"][f"Photon_{TARGETS[name]}_corrected{suffix}"].array()
            assert ak.all(found == ak.where(in_barrel, values, columns[name]))


def test_the_page_shows_the_job_and_its_report_passes(done):
    folder, printed = done
    assert [(folder / "demo/photons.toml").read_text()] == blocks("toml", TUTORIAL)
    assert "Closure: pass" in printed["pyqmap fit"]
    assert "Map's note" in html.unescape((folder / "demo/photons.html").read_text("utf-8"))


def test_the_friends_and_the_program_have_the_maps_values(done):
    folder, printed = done
    files = folder / "friends/photons-2022.root", folder / "demo/mc/2022/photons-2022.root"
    assert_is_corrected(*files, qmap := pyqmap.load(folder / "demo/photons.qmap"))
    assert_is_corrected(*files, qmap.replicas[4], "_04")
    assert_is_corrected(*files, qmap.variations["selection"], "_selection")

    photon, key = (40, 0.5, 20, "2022", 0.95, 0.0095, 0, 0.03), (1, 7, 7042, 0)
    expected = list(qmap.map_event(*photon, key=key))
    expected += [own.map_event(*photon, key=key)[0] for own in qmap.replicas]
    expected += [own.map_event(*photon, key=key)[0] for own in qmap.variations.values()]
    assert [float(line.split()[-1]) for line in printed["g++ -std=c++17"].splitlines()] == expected


def test_the_signals_efficiency_is_the_true_one_within_its_errors_and_as_the_page_says(done):
    folder, printed = done
    with uproot.open(folder / "demo/signal/true.root") as file:
        t = file["Events"].arrays()
    weights = t.genWeight * t.puWeight * ((t.Photon_pt > 25) & (abs(t.Photon_eta) < 1.44))
    passes = (t.Photon_sieie < 0.0104) & (t.Photon_pfRelIso03_chg < 0.02)
    truth = 100 * ak.sum(weights * passes) / ak.sum(weights)

    before, after, statistical, *shifts, _ = found = percentages(printed["pyqmap impact"], "tight ")
    error = np.linalg.norm([statistical, *shifts])
    assert len(shifts) == 2
    assert abs(after - truth) < 2.5 * error < abs(before - truth) / 5

    assert f"{truth:.2f}%" in PAGE
    _, after, statistical, *shifts, _ = quoted = percentages(PAGE, "tight  ")
    assert found == pytest.approx(quoted, abs=statistical / 2)  # a fit's bits vary by platform
    expected = [after, statistical, np.linalg.norm(shifts)]
    assert percentages(PAGE, "**") == pytest.approx(expected, abs=0.006)


def test_every_photon_keeps_its_total_isolation_above_the_charged_part(done):
    with uproot.open(done[0] / "friends/photons-2022.root") as file:
        tree = file["Events"]
        for suffix in "", "_04":
            part, total = (tree[f"Photon_pfRelIso03_{k}_corrected{suffix}"] for k in ("chg", "all"))
            assert ak.all(total.array() >= part.array())


def test_the_readmes_commands_leave_a_report_and_corrected_values(done):
    assert (done[0] / "demo/demo-report.html").exists()
    assert "width_corrected" in read(done[0] / "corrected.root")


def test_the_python_examples_give_the_maps_values(done, monkeypatch):
    monkeypatch.chdir(done[0])
    namespace = {}
    for source in blocks("python", APPLYING):
        exec(source, namespace)
    columns, key = photons("demo/mc/2022/photons-2022.root", "2022")
    for name, values in with_the_endcap(namespace["qmap"], columns, key).items():
        assert namespace["corrected"][name].tolist() == values.mask[namespace["in_barrel"]].tolist()


def test_the_map_applies_to_nanoaod_with_only_the_eras_flag(done, real_data):
    folder, source = done[0], real_data / "nanoaod/nanoAOD_2015_CMS_Open_Data_ttbar.root"
    command = blocks("sh", TUTORIAL)[-1]
    run(command.replace("'demo/mc/2022/*.root' -o friends", f"{source} -o real.root"), folder)
    assert_is_corrected(folder / "real.root", source, pyqmap.load(folder / "demo/photons.qmap"))
