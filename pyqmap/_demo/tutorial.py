"""The tutorial's analysis: photons of two eras and a signal, in NanoAOD's layout, and a job."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pyqmap._atomic import atomic_path
from pyqmap._files.source import Layout
from pyqmap._files.tables import write_table

ERAS = "2022", "2023"

JOB = """\
# Barrel photons. Run it with: pyqmap fit --job photons.toml
x = ["pt", "abseta", "rho", "era"]
y = ["r9", "sieie", "iso_chg", "iso_all"]
select = "(Photon_pt > 25) & (abs(Photon_eta) < 1.44)"
hold-out = 0.3
replicas = 20
note = "Generated photons of 2022 and 2023"
output = "photons.qmap"

[column]
pt = "Photon_pt"
abseta = "abs(Photon_eta)"
rho = "fixedGridRhoFastjetAll"
r9 = "Photon_r9"
sieie = "Photon_sieie"
iso_chg = "Photon_pfRelIso03_chg"
iso_all = "Photon_pfRelIso03_all"

[cut]
tight = "sieie < 0.0104 && iso_chg < 0.02"

[variation.selection]
select = "(Photon_pt > 25) & (abs(Photon_eta) < 1.44) & (nPhoton > 1)"

[[sim]]
files = "mc/2022/*.root"
weight = "genWeight * puWeight * 0.37"
column = { era = "'2022'" }

[[sim]]
files = "mc/2023/*.root"
weight = "genWeight * puWeight * 0.63"
column = { era = "'2023'" }

[[data]]
files = "data/2022/*.root"
column = { era = "'2022'" }

[[data]]
files = "data/2023/*.root"
column = { era = "'2023'" }
"""


class _Process(NamedTuple):
    seed: int
    is_simulated: bool
    pt_scale: float  # GeV


_SIM, _DATA, _SIGNAL = _Process(0, True, 14), _Process(1, False, 14), _Process(2, True, 35)


def write(folder: Path, n_events: int) -> Path:
    """Returns the job file. One that is there may have been edited, and stays.

    The signal is written twice: as it is simulated, and as the real detector would record the same
    photons. The second gives the true value of any efficiency.
    """
    for era, year in enumerate(ERAS):
        _write(folder / f"mc/{year}/photons-{year}.root", _events(n_events, _SIM, era, False))
        _write(folder / f"data/{year}/photons-{year}.root", _events(n_events, _DATA, era, True))
    _write(folder / "signal/simulated.root", _events(n_events, _SIGNAL, 1, False))
    _write(folder / "signal/true.root", _events(n_events, _SIGNAL, 1, True))
    if not (path := folder / "photons.toml").exists():
        with atomic_path(path) as partial:
            partial.write_text(JOB, encoding="utf-8")
    return path


def _write(path: Path, table: pa.Table) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    counters = {name: "nPhoton" for name in table.column_names if name.startswith("Photon_")}
    write_table(path, Layout(table.schema, counters=counters), [table])


def _events(n_events: int, process: _Process, era: int, real_detector: bool) -> pa.Table:
    """The real detector has wider showers and more energy around them, more so in the later era."""
    rng, is_data = np.random.default_rng([process.seed, era]), not process.is_simulated
    wrong = 1 + 0.5 * era if real_detector else 0
    counts, rho = rng.poisson(1.6, n_events), rng.gamma(9, (20 + 6 * era + is_data) / 9, n_events)
    n, pileup = counts.sum(), np.repeat(rho, counts)
    pt, eta = 15 + rng.gamma(2, process.pt_scale, n), rng.uniform(-2.5, 2.5, n)
    shower, leak = rng.standard_normal((2, n))
    endcap = np.abs(eta) > 1.48
    lost = np.exp(0.12 * eta**2 + 0.08 * wrong + (0.55 + 0.03 * wrong) * shower) * (1 + 8 / pt)
    width = (0.0092 + 0.017 * endcap) * (1 + 0.012 * wrong * (1 + np.abs(eta)) + 0.02 * pileup / pt)
    tracks = np.maximum((0.02 + 0.004 * wrong) * pileup * rng.exponential(1, n) - 0.3, 0)
    neutral = (0.03 + 0.005 * wrong) * pileup * rng.gamma(2, 1, n) * np.exp(0.2 * shower)
    photons = {
        "pt": pt,
        "eta": eta,
        "r9": 1 / (1 + 0.05 * lost),
        "sieie": width * np.exp(0.03 * shower + (0.04 + 0.004 * wrong) * leak),
        "pfRelIso03_chg": tracks / pt,
        "pfRelIso03_all": (tracks + neutral) / pt,
    }
    columns = {
        "run": np.full(n_events, 355_000 + 12_000 * era if is_data else 1, np.uint32),
        "luminosityBlock": np.arange(n_events, dtype=np.uint32) // 1000,
        "event": np.arange(n_events, dtype=np.uint64) + np.uint64(era * n_events),
        "fixedGridRhoFastjetAll": rho.astype(np.float32),
    }
    if not is_data:
        columns["genWeight"] = rng.choice(
            np.array([81.1, -81.1], np.float32), n_events, p=[0.93, 0.07]
        )
        columns["puWeight"] = np.exp((rho - rho.mean()) / 50).astype(np.float32)
    offsets = np.concatenate([[0], np.cumsum(counts)])
    lists = {
        f"Photon_{name}": pa.LargeListArray.from_arrays(offsets, values.astype(np.float32))
        for name, values in photons.items()
    }
    return pa.table(columns | lists)
