"""The corpus of loader.cpp.

python fuzz/corpus.py seed FOLDER       write the seeds
python fuzz/corpus.py compare FOLDER    see that Python and C++ accept the same of its files
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import c_library
import maps
import member_cases
import numpy as np
import page_reader

from pyqmap import _storage
from pyqmap._model import Intervals, Model, resolved_control

ROOM = b" " * 100


def small_models():
    """One with each feature, and few levels."""
    rng = np.random.default_rng(0)
    for name, stages in (maps.STAGES | maps.FRAMED).items():
        yield Model(
            maps.controls_of(name),
            (0.1, 0.5, 0.9),
            tuple(
                maps.random_stage(rng, 2 + index, "yzw"[index], **settings | {"levels": 3})
                for index, settings in enumerate(stages)
            ),
            ranges=((0.0, 1.0), (-1.0, 1.0)),
        )
    for name in "chain", "warp", "a total and its parts":
        yield maps.bordered(name, levels=3)._model
    category = resolved_control("a", labels=("", "2022", "2022EE", "\u00e9", "\U0001f600"))
    stage = maps.random_stage(rng, 2, levels=3)
    coverage = Intervals((0, 0, 2, 2, 4, 4)), Intervals((-1.5, 0.1, 0.3, 2.5)), Intervals()
    yield Model((category, resolved_control("b")), (0.1, 0.5, 0.9), (stage,), coverage=coverage)


def models_of_every_layout():
    """Edits cannot grow a tree, so these bring the shapes that the planner treats apart."""
    rng, model = np.random.default_rng(0), maps.built("one level")._model
    for n_trees, leaves in (1, 3), (260, 2), (20, 40), (2, 260), (1, 2100):
        parts = tuple(
            maps.random_forest(rng, 2, *shape, range(5), digits=4)
            for shape in [(n_trees, (leaves, leaves)), (1, (2, 2))]
        )
        stage = replace(model.stages[0], parts=parts[::-1], routes_missing=True)
        yield replace(model, stages=(stage,), provenance={"note": ["\u00e9\U0001f600\n", 1e-3]})


def files_with_members():
    for name in "mantissa", "network tails":
        yield member_cases.content_of(member_cases.with_members(name, levels=3))


def with_room(content):
    """The manifest comes last, and each JSON text ends in spaces."""
    arrays = page_reader.stored_arrays(content)
    if "members" in arrays:
        contents, pool = json.loads(arrays["members"].tobytes()), bytearray(arrays["pool"])
        for span in (*contents["replicas"], *contents["variations"].values()):
            start, end = span
            record, pool[start:end] = pool[start:end] + ROOM, bytes(end - start)
            span[:] = len(pool), len(pool) + len(record)
            pool += record
        arrays["pool"] = np.frombuffer(pool, np.uint8)
        arrays["members"] = np.frombuffer(json.dumps(contents).encode() + ROOM, np.uint8)
    arrays["manifest"] = np.frombuffer(arrays.pop("manifest").tobytes() + ROOM, np.uint8)
    names = {np.dtype(kind): name for name, kind in page_reader.TYPES.items()}
    header, body = {"__metadata__": {"pyqmap": f"format {_storage.FORMAT} sha256 {'0' * 64}"}}, b""
    for name, array in sorted(arrays.items(), key=lambda item: -item[1].itemsize):
        offsets = [len(body), len(body := body + array.tobytes())]
        header[name] = {"dtype": names[array.dtype], "shape": array.shape, "data_offsets": offsets}
    text = json.dumps(header, separators=(",", ":")).encode() + ROOM
    return page_reader.signed(len(text).to_bytes(8, "little") + text + body)


def seed(folder):
    folder.mkdir(parents=True, exist_ok=True)
    alone = map(_storage.to_bytes, [*small_models(), *models_of_every_layout()])
    for index, content in enumerate(map(with_room, [*alone, *files_with_members()])):
        assert c_library.both_accept(content)
        (folder / f"seed-{index}").write_bytes(content)


def compare(folder):
    verdicts = []
    for path in sorted(folder.iterdir()):
        try:
            verdicts.append(c_library.both_accept(path.read_bytes()))
        except AssertionError as error:
            sys.exit(f"{path}: {error}")
    print(f"Python and C++ agree on {len(verdicts)} files, of which they accept {sum(verdicts)}.")


if __name__ == "__main__":
    {"seed": seed, "compare": compare}[sys.argv[1]](Path(sys.argv[2]))
