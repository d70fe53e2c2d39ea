"""The cases of test_limits.py. Each writes its files, and returns the call to be capped."""

import json
import os
import signal
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import c_library
import numpy as np
import page_reader
import safetensors.numpy
from maps import built

import pyqmap
from pyqmap._model import Forest, Model, Side, Stage, Sum, Term, limits, plain_controls
from pyqmap._storage import to_bytes

EXTRA_BYTES = 100 << 20
SECONDS_TO_REFUSE, SECONDS_TO_MAP = 10, 60  # of CPU time: far above the need of a slow machine

BOOSTER = (
    "tree\nnum_tree_per_iteration=1\nfeature_names=x\nTree=0\nnum_leaves=1\nleaf_value=0.5\n"
    "end of trees\nend of parameters\n"
)


@contextmanager
def capped(extra_bytes, cpu_seconds):
    import resource

    def out_of_time(*_):
        raise TimeoutError

    before = resource.getrlimit(resource.RLIMIT_AS)
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + extra_bytes, before[1]))
    signal.signal(signal.SIGPROF, out_of_time)
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        resource.setrlimit(resource.RLIMIT_AS, before)


def file_of(content, size=0):
    """The zeros that fill it up to `size` take no room on the disk."""
    (path := Path("file")).write_bytes(content)
    os.truncate(path, max(size, len(content)))
    return path


def load(content, size=0):
    """The C++ library goes first, and must refuse as Python does."""
    path = file_of(content, size)

    def call():
        try:
            c_library.Map(path)
        except c_library.Refusal as refusal:
            try:
                pyqmap.load(path)
            except ValueError as error:
                raise ValueError(f"{error} | {refusal}") from None
            raise AssertionError(f"only C++ refuses: {refusal}") from None
        return pyqmap.load(path)

    return call


def load_edited(edit):
    """Load a network map whose manifest, first stage and arrays were edited in place."""
    manifest, arrays = page_reader.read(to_bytes(built("network")._model))
    edit(manifest, manifest["stages"][0], arrays)
    arrays.setdefault("manifest", np.frombuffer(json.dumps(manifest).encode(), np.uint8))
    blank = safetensors.numpy.save(arrays, {"pyqmap": f"format 1 sha256 {'0' * 64}"})
    return load(page_reader.signed(blank))


def many_inputs(manifest, stage, arrays):
    manifest["controls"] = [f"x{index}" for index in range(100_000)]


def many_levels(manifest, stage, arrays):
    manifest["alphas"] = np.linspace(0.1, 0.9, 200_000).tolist()


def many_parts(manifest, stage, arrays):
    for index in range(len(stage["parts"]), limits.MAX_PARTS + 1):
        stage["parts"].append(stage["parts"][0])
        for name in "shift", "weight":
            arrays[f"stage.0.part.{index}.{name}"] = arrays[f"stage.0.part.0.{name}"]


def many_trunks(manifest, stage, arrays):
    stage["trunks"] = stage["trunks"][:1] * (limits.MAX_TRUNKS + 1)
    for index in range(1, len(stage["trunks"])):
        for name in [name for name in arrays if ".trunk.0." in name]:
            arrays[name.replace("trunk.0", f"trunk.{index}")] = arrays[name]
    for index, part in enumerate(stage["parts"]):
        part["trunk"] = index % len(stage["trunks"])
        for name in "shift", "weight":
            arrays[f"stage.0.part.{index}.{name}"] = arrays[f"stage.0.part.0.{name}"]


def many_layers(manifest, stage, arrays):
    stage["trunks"][0]["layers"] = limits.MAX_LAYERS + 1
    for layer in range(limits.MAX_LAYERS + 1):
        for name in "weight", "bias":
            arrays[f"stage.0.trunk.0.{name}.{layer}"] = np.zeros(1, np.float32)


def wide_layer(manifest, stage, arrays):
    arrays["stage.0.trunk.0.bias.0"] = np.zeros(10**6, np.float32)


def many_leaves(manifest, stage, arrays):
    stage["parts"][0] = {"kind": "forest"}
    for name, dtype in Forest.DTYPES.items():
        arrays[f"stage.0.part.0.{name}"] = np.zeros(1, dtype)
    arrays["stage.0.part.0.tree_leaves"] = np.full(10**6, 2**31 - 1, np.int32)


def long_manifest(manifest, stage, arrays):
    arrays["manifest"] = np.full(limits.MAX_MANIFEST_BYTES + 1, ord("["), np.uint8)


def deep_manifest(manifest, stage, arrays):
    arrays["manifest"] = np.full(10**6, ord("["), np.uint8)


def import_text(text, size=0, x="x"):
    files = [file_of(text.encode(), size)]
    return partial(pyqmap.QuantileMap.from_lightgbm, files, files, [0.5], x=x, y="y")


def fit(n_controls=1, learner=pyqmap.Trees, **arguments):
    """Fit a billion rows, which take no memory until something converts them."""
    names = [f"x{index}" for index in range(n_controls)]
    table = dict.fromkeys([*names, "y"], np.broadcast_to(np.float32(0), 10**9))
    return lambda: pyqmap.fit(table, table, x=names, y="y", learner=learner(), **arguments)


def one_stage(forests, name="y"):
    side = Side((Sum(0.0, tuple(map(Term, range(len(forests))))),))
    target = pyqmap.Target(name, bounds=None, atom=None, step=None)
    return Stage(target, tuple(forests), side, side)


def stumps(feature, value):
    ones, threshold = np.ones(len(feature), np.int32), np.linspace(-1, 1, len(feature))
    missing = np.zeros(len(feature), np.uint8)
    return Forest(2 * ones, np.array(feature, np.uint8), threshold, missing, ones, ones, value)


def load_and_map(stages, n_controls=1):
    controls = tuple(f"x{index}" for index in range(n_controls))
    loading = load(to_bytes(Model(plain_controls(*controls), (0.5,), tuple(stages))))

    def call():
        qmap = loading()
        qmap.map_events(dict.fromkeys(qmap.inputs, np.linspace(-1, 1, 600)), threads=1)
        qmap.map_event(*[0.0] * len(qmap.inputs))

    return call


def leaves_of_every_size():
    value = np.full(8000, 1e-300)
    value[::3] = 10 ** np.random.default_rng(0).uniform(-300, 140, len(value[::3]))
    return load_and_map([one_stage([stumps(np.arange(4000) % 255, value)])], 255)


def deepest_tree():
    n = limits.MAX_TREE_LEAVES
    zeros, right = np.zeros(n - 1, np.uint8), np.arange(n - 1, 0, -1, dtype=np.int32)
    splits = zeros, np.linspace(-1, 1, n - 1), zeros, np.ones_like(right), right
    return load_and_map([one_stage([Forest(np.array([n], np.int32), *splits, np.arange(1.0 * n))])])


# For each case: what prepares its call, and what the message holds.
REFUSED = {
    "inputs": (partial(load_edited, many_inputs), "the limit is 256"),
    "levels": (partial(load_edited, many_levels), "1 to 1000 levels"),
    "parts": (partial(load_edited, many_parts), "more than 4096 parts"),
    "trunks": (partial(load_edited, many_trunks), "more than 12 trunks"),
    "layers": (partial(load_edited, many_layers), "1 to 8 layers"),
    "width": (partial(load_edited, wide_layer), "wider than 1024"),
    "leaves": (partial(load_edited, many_leaves), "more than 131072"),
    "manifest": (partial(load_edited, long_manifest), "the limit is 134217728"),
    "nesting": (partial(load_edited, deep_manifest), "nested more than 100"),
    "file": (lambda: load(to_bytes(built("plain")._model), 2**31 + 1), "larger than"),
    "foreign file": (partial(load, b"root", 2**30), "not a pyqmap map"),
    "imported file": (partial(import_text, BOOSTER, 2**31 + 1), "larger than"),
    "imported foreign file": (partial(import_text, "root", 2**30), "not a LightGBM"),
    "imported inputs": (partial(import_text, BOOSTER, x=list(map(str, range(256)))), "is 256"),
    "imported features": (
        lambda: import_text(BOOSTER.replace("=x", "=" + "xy " * 3_000_000)),
        "the limit is 256",
    ),
    "imported leaves": (
        partial(import_text, BOOSTER.replace("leaves=1", f"leaves={2**40}")),
        "the limit is 131072",
    ),
    "imported entries": (
        lambda: import_text(BOOSTER.replace("0.5", "10 " * 3_000_000)),
        "does not have 1 entries",
    ),
    "imported empty trees": (
        lambda: import_text(BOOSTER.replace("Tree=0\n", "Tree\n" * 2_000_000)),
        "'num_leaves' is missing",
    ),
    "fitted inputs": (partial(fit, 256), "the limit is 256"),
    "fitted levels": (partial(fit, alphas=np.linspace(0.1, 0.9, 10**6)), "1 to 1000 levels"),
    "fitted layers": (partial(fit, learner=lambda: pyqmap.SQR(hidden=[8] * 9)), "hidden"),
    "fitted width": (partial(fit, learner=lambda: pyqmap.SQR(hidden=[10**9])), "hidden"),
}
CHEAP = {
    "leaves of every size": leaves_of_every_size,
    "the deepest tree": deepest_tree,
    "the longest chain": lambda: load_and_map([one_stage([], f"y{i}") for i in range(255)]),
    "the most parts": lambda: load_and_map([one_stage([stumps([0], np.arange(2.0))] * 4096)]),
}


def main():
    pyqmap.fit, pyqmap.Trees(), pyqmap.SQR()  # the caps are not for imports
    outcomes = {}
    for name, prepare in ({name: case[0] for name, case in REFUSED.items()} | CHEAP).items():
        call = prepare()
        # A file within its limit is read whole, and Python then joins it to its first bytes.
        copies = 2 * limits.MAX_MANIFEST_BYTES if name == "manifest" else 0
        try:
            with capped(
                EXTRA_BYTES + copies, SECONDS_TO_MAP if name in CHEAP else SECONDS_TO_REFUSE
            ):
                call()
            outcomes[name] = "done"
        except Exception as error:
            outcomes[name] = f"{type(error).__name__}: {error}"
    print(json.dumps(outcomes))
