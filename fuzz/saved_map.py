"""Fuzz `load`, and see that the C++ library accepts the same files.

An input chooses a valid map and then edits its manifest, its arrays, its members or its bytes.
The checksum is made valid afterwards, so that the checks behind it are reached.
"""

import copy
import json
import sys
import warnings

import atheris
import numpy as np
import safetensors.numpy

with atheris.instrument_imports(include=["pyqmap"]):
    import accepted
    import c_library
    import corpus
    import member_cases
    import page_reader

    from pyqmap import _map, _storage

INTEGERS = [0, 1, 2, 3, -1, 255, 256, 4096, 131_072, 2**31 - 1, -(2**31), 2**63 - 1, 2**64, 10**400]
FLOATS = [0.0, -0.0, 0.5, 5e-324, 1e-300, 1e-35, 1e15, 1e37, 1e149, 1e150, 1e300, 1.79e308]
FLOATS += [np.inf, np.nan]
WORDS = ["", "a", "y", "auto", "exp", "logistic", "identity", "forest", "network", "\ud800", "\0"]
DTYPES = ["u1", "i4", "i8", "f2", "f4", "f8", "?"]


def pick(source, choices):
    return choices[source.ConsumeIntInRange(0, len(choices) - 1)]


def number(source):
    if source.ConsumeIntInRange(0, 3) == 0:
        return source.ConsumeFloat()
    return pick(source, FLOATS) * pick(source, [1, -1])


def place_in(source, node):
    """A list or an object within a JSON value, and one of its keys."""
    while True:
        key = pick(source, list(node) if isinstance(node, dict) else range(len(node)))
        child = node[key]
        if not (child and isinstance(child, dict | list)) or source.ConsumeIntInRange(0, 7) == 7:
            return node, key
        node = child


def edit_json(source, root):
    start = root["stages"] if source.ConsumeBool() and "stages" in root else root
    node, key = place_in(source, start if start and isinstance(start, dict | list) else root)
    match source.ConsumeIntInRange(0, 9):
        case 0:
            node[key] = pick(source, [None, True, False, [], {}, [None, None], *WORDS])
        case 1:
            node[key] = pick(source, INTEGERS)
        case 2:
            del node[key]
        case 3:
            other, other_key = place_in(source, root)
            node[key] = copy.deepcopy(other[other_key])
        case 4 if isinstance(node, list):
            node.insert(key, copy.deepcopy(node[key]))
        case 5:
            node[key] = [number(source), number(source)]
        case _:
            node[key] = number(source)


def edit_stage(source, stage):
    """Change numbers where the types allow any, so that extreme maps are accepted and run."""
    value = number(source)
    side = stage[pick(source, ["sim", "data"])]
    tails = list(filter(None, side["tails"]))
    total = pick(
        source,
        [
            side["location"],
            side["scale"],
            *side["shares"],
            *side["levels"],
            *(tail["stretch"] for tail in tails),
        ],
    )
    match source.ConsumeIntInRange(0, 12):
        case 0:
            stage[pick(source, ["step", "origin"])] = value
        case 1:
            stage["bounds"] = pick(source, [[value, None], [None, value], [-value, value]])
        case 2:
            stage["margins"][source.ConsumeBool()] = abs(value)
        case 3:
            side["edges"][source.ConsumeBool()] = value
        case 4:
            total["bias"] = value
        case 5:
            total["terms"].append([source.ConsumeIntInRange(0, len(stage["parts"])), value])
        case 6:
            total["link"] = pick(source, ["identity", "exp", "logistic"])
        case 7:
            stage["routes_missing"] = True
        case 8:
            side["link"] = pick(source, ["exp", "logistic"])
            side[pick(source, ["offset", "factor"])] = value
        case 9 if stage["atoms"]:
            index = source.ConsumeIntInRange(0, len(stage["atoms"]) - 1)
            if stage["atom"] == stage["atoms"][index]:
                stage["atom"] = value
            stage["atoms"][index] = value
        case 10 if tails:
            pick(source, tails)["least_width"] = abs(value)
        case 12:
            side["bends"][source.ConsumeBool()] = value
        case 11 if tails:
            tail = pick(source, tails)
            tail["knots"] = [abs(value) * knot for knot in tail["knots"]]


def edit_array(source, arrays):
    name = pick(source, list(arrays))
    array = arrays[name].copy()
    with np.errstate(all="ignore"):
        value = np.array(number(source) if array.dtype.kind == "f" else pick(source, INTEGERS[:11]))
        match source.ConsumeIntInRange(0, 9):
            case 0:
                array = array.astype(pick(source, DTYPES))
            case 1:
                array = np.resize(array, source.ConsumeIntListInRange(pick(source, [1, 2]), 0, 40))
            case 2:
                array = arrays[pick(source, list(arrays))]
            case 3:
                array[...] = value
            case 4:
                array[...] = array * value
            case 5 if array.size:
                array.flat[source.ConsumeIntInRange(0, array.size - 1)] = source.ConsumeInt(1) % 16
            case _ if array.size:
                array.flat[source.ConsumeIntInRange(0, array.size - 1)] = value.astype(array.dtype)
    arrays[name] = array


def edit_container(source, content):
    if source.ConsumeBool():
        header, body = page_reader.split(content)
        edit_json(source, header)
        text = json.dumps(header, separators=(",", ":")).encode()
        return len(text).to_bytes(8, "little") + text + body
    at = source.ConsumeIntInRange(0, len(content))
    return content[:at] + source.ConsumeBytes(8) + content[at + source.ConsumeIntInRange(0, 16) :]


def edited_members(source):
    """A file with an edit in its list of members, in a record, or in a member's manifest."""
    content, contents, records, manifests = pick(source, SEEDS_WITH_MEMBERS)
    index = source.ConsumeIntInRange(0, len(records) - 1)
    contents, record, manifest = copy.deepcopy((contents, records[index], manifests[index]))
    match source.ConsumeIntInRange(0, 4):
        case 0:
            edit_json(source, contents)
            return member_cases.with_list(content, contents)
        case 1:
            contents["variations"][source.ConsumeUnicode(4)] = contents["replicas"][0]
            return member_cases.with_list(content, contents)
        case 2:
            edit_json(source, record)
        case 3:
            edit_json(source, manifest)
            record["manifest"] = [json.dumps(manifest)]
        case 4:
            edit_stage(source, pick(source, manifest["stages"]))
            record["manifest"] = [json.dumps(manifest)]
    return member_cases.with_record(content, record)


def edited_file(source):
    if source.ConsumeIntInRange(0, 3) == 3:
        return edited_members(source)
    manifest, arrays = pick(source, SEEDS)
    manifest, arrays = json.loads(json.dumps(manifest)), dict(arrays)
    for _ in range(source.ConsumeIntInRange(0, 3)):
        edit_stage(source, pick(source, manifest["stages"]))
    spoil_container = source.ConsumeIntInRange(0, 7) == 7
    for _ in range(0 if spoil_container else source.ConsumeIntInRange(0, 3)):
        if source.ConsumeBool():
            edit_json(source, manifest)
        else:
            edit_array(source, arrays)
    arrays["manifest"] = np.frombuffer(json.dumps(manifest).encode(), np.uint8)
    content = safetensors.numpy.save(arrays, {"pyqmap": f"format 2 sha256 {'0' * 64}"})
    if spoil_container:
        content = edit_container(source, content)
    return page_reader.signed(content)


def try_one(data):
    content = edited_file(atheris.FuzzedDataProvider(data))
    if c_library.both_accept(content):
        accepted.check(_map._unpickle(content))


SEEDS = [page_reader.read(_storage.to_bytes(model)) for model in corpus.small_models()]
SEEDS_WITH_MEMBERS = [
    (
        content,
        json.loads(page_reader.stored_arrays(content)["members"].tobytes()),
        page_reader.records(content),
        [manifest for manifest, _ in page_reader.members(content)],
    )
    for content in corpus.files_with_members()
]

if __name__ == "__main__":
    warnings.simplefilter("error")
    atheris.Setup(sys.argv, try_one)
    atheris.Fuzz()
