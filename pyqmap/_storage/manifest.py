"""A model as a JSON manifest and named arrays.

Reading checks each value's type. The model's classes then check every index and size.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import (
    Control,
    Forest,
    Intervals,
    Model,
    Network,
    Part,
    Side,
    Stage,
    Sum,
    Tail,
    Target,
    Term,
    Trunk,
    Warp,
    resolved_control,
)
from pyqmap._storage.borders import describe_border, rebuild_border
from pyqmap._storage.documents import encoded, number, number_or_none, numbers, of_type
from pyqmap._storage.frames import describe_circle, describe_frame, rebuild_frame
from pyqmap._version import __version__

Json = dict[str, Any]
Arrays = dict[str, NDArray[Any]]
FindArray = Callable[[str], NDArray[Any]]

_RAMP_ARRAYS = "feature", "centre", "slope"
# The keys of a side that older formats lack.
_OPTIONAL = {"link": "identity", "offset": 0.0, "factor": 1.0, "bends": [1, 1], "warp": None}
_OPTIONAL |= {"limits": [None, None], "scales_from": None, "far_factor": 1.0}


def describe(model: Model) -> tuple[bytes, Arrays]:
    """The manifest, and the arrays in row-major order."""
    arrays: Arrays = {}
    manifest: Json = {
        "writer": f"pyqmap {__version__}",
        "controls": model.control_names,
        "ranges": None if model.ranges is None else [list(map(float, r)) for r in model.ranges],
        "has_continuous_control": bool(model.has_continuous_control),
        "alphas": model.alphas,
        "seed": int(model.seed),
        "inverted": bool(model.inverted),
        "provenance": dict(model.provenance),
        "stages": [
            _describe_stage(stage, f"stage.{index}", arrays)
            for index, stage in enumerate(model.stages)
        ],
    }
    if any(control.period for control in model.controls):
        manifest["circles"] = [describe_circle(control._circle) for control in model.controls]
    if any(control.labels for control in model.controls):
        manifest["labels"] = [control.labels for control in model.controls]
    if model.coverage is not None:
        manifest["coverage"] = [list(map(float, own.ends)) for own in model.coverage]
    if model.is_identity:
        manifest["is_identity"] = True
    if model.borders:
        manifest["borders"] = list(map(describe_border, model.borders))
    return encoded(manifest), {name: np.ascontiguousarray(array) for name, array in arrays.items()}


def _describe_stage(stage: Stage, prefix: str, arrays: Arrays) -> Json:
    trunks = stage.trunks
    frame = {"frame": describe_frame(stage.frame)} if stage.frame else {}
    return {
        "target": stage.target.name,
        "bounds": stage.target.bounds,
        "atoms": stage.atoms,
        "end_atoms": list(map(int, stage.end_atoms)),
        "atom": stage.chief_atom,
        "atoms_were_named": bool(stage.atoms_were_named),
        "atoms_between_cells": bool(stage.atoms_between_cells),
        "step": stage.step,
        "origin": float(stage.origin),
        "mantissa": stage.mantissa,
        "margins": list(map(float, stage.margins)),
        "routes_missing": bool(stage.routes_missing),
        "trunks": [
            _describe_trunk(trunk, f"{prefix}.trunk.{index}", arrays)
            for index, trunk in enumerate(trunks)
        ],
        "parts": [
            _describe_part(part, trunks, f"{prefix}.part.{index}", arrays)
            for index, part in enumerate(stage.parts)
        ],
        "sim": _describe_side(stage.sim),
        "data": _describe_side(stage.data),
        **frame,
    }


def _describe_trunk(trunk: Trunk, prefix: str, arrays: Arrays) -> Json:
    arrays.update({f"{prefix}.{name}": getattr(trunk, name) for name in _RAMP_ARRAYS})
    for layer, (weight, bias) in enumerate(zip(trunk.weights, trunk.biases, strict=True)):
        arrays.update({f"{prefix}.weight.{layer}": weight, f"{prefix}.bias.{layer}": bias})
    return {"layers": len(trunk.weights)}


def _describe_part(part: Part, trunks: Sequence[Trunk], prefix: str, arrays: Arrays) -> Json:
    if isinstance(part, Network):
        arrays.update({f"{prefix}.shift": part.shift, f"{prefix}.weight": part.weight})
        return {"kind": "network", "trunk": trunks.index(part.trunk)}
    arrays.update({f"{prefix}.{name}": getattr(part, name) for name in Forest.DTYPES})
    return {"kind": "forest"}


def _describe_side(side: Side) -> Json:
    return {
        "location": _describe_sum(side.location),
        "scale": _describe_sum(side.scale),
        "levels": list(map(_describe_sum, side.levels)),
        "shares": list(map(_describe_sum, side.shares)),
        "edges": [None if edge is None else float(edge) for edge in side.edges],
        "limits": [None if limit is None else float(limit) for limit in side.limits],
        "tails": [None if tail is None else _describe_tail(tail) for tail in side.tails],
        "bends": list(map(float, side.bends)),
        "link": side.link,
        "offset": float(side.offset),
        "factor": float(side.factor),
        "scales_from": side.scales_from,
        "far_factor": float(side.far_factor),
        "warp": None if side.warp is None else _describe_warp(side.warp),
    }


def _describe_warp(warp: Warp) -> Json:
    return {
        "values": list(map(float, warp.values)),
        "tables": [list(map(float, table)) for table in warp.tables],
        "weights": list(map(_describe_sum, warp.weights)),
    }


def _describe_tail(tail: Tail) -> Json:
    return {
        "knots": list(map(float, tail.knots)),
        "least_width": float(tail.least_width),
        "stretch": _describe_sum(tail.stretch),
    }


def _describe_sum(total: Sum) -> Json:
    terms = [[int(term.part), float(term.coefficient)] for term in total.terms]
    return {"bias": float(total.bias), "terms": terms, "link": total.link}


def rebuild(manifest: Any, array: FindArray) -> Model:
    ranges = manifest["ranges"]
    return Model(
        controls=_controls(manifest),
        ranges=None if ranges is None else tuple(map(_pair, of_type(list, ranges))),
        coverage=_coverage(manifest),
        has_continuous_control=of_type(bool, manifest["has_continuous_control"]),
        alphas=numbers(manifest["alphas"]),
        seed=of_type(int, manifest["seed"]),
        inverted=of_type(bool, manifest["inverted"]),
        is_identity=of_type(bool, manifest.get("is_identity", False)),
        borders=tuple(map(rebuild_border, of_type(list, manifest.get("borders", [])))),
        provenance=of_type(dict, manifest["provenance"]),
        stages=tuple(
            _stage(stage, f"stage.{index}", array)
            for index, stage in enumerate(of_type(list, manifest["stages"]))
        ),
    )


def _controls(manifest: Any) -> tuple[Control, ...]:
    names = of_type(list, manifest["controls"])
    circles, labels = (_for_each_control(manifest, key) for key in ("circles", "labels"))
    controls = []
    for name, circle, own in zip(names, circles, labels, strict=True):
        seam, period = (0.0, None) if circle is None else _pair(circle)
        controls.append(resolved_control(name, period=period, seam=seam, labels=_labels(own)))
    return tuple(controls)


def _coverage(manifest: Any) -> tuple[Intervals, ...] | None:
    if "coverage" not in manifest:
        return None
    return tuple(Intervals(numbers(ends)) for ends in of_type(list, manifest["coverage"]))


def _for_each_control(manifest: Any, key: str) -> list[Any]:
    """A list that is left out if it would hold only nulls."""
    n_controls = len(manifest["controls"])
    entries: list[Any] = of_type(list, manifest.get(key, [None] * n_controls))
    if len(entries) != n_controls:
        raise ValueError(f"the {key} do not match the controls")
    return entries


def _labels(labels: Any) -> tuple[str, ...] | None:
    return None if labels is None else tuple(of_type(str, own) for own in of_type(list, labels))


def _stage(stage: Any, prefix: str, array: FindArray) -> Stage:
    if "atoms" not in of_type(dict, stage):
        stage = _from_format_1(stage)
    low, high = (None, None) if stage["bounds"] is None else of_type(list, stage["bounds"])
    low, high, chief, step = map(number_or_none, (low, high, stage["atom"], stage["step"]))
    atoms = numbers(stage["atoms"])
    target = Target(stage["target"], bounds=(low, high), atoms=atoms, step=step)
    if target.atoms != atoms:
        raise ValueError(f"the atoms of {target.name!r} are not increasing")
    n_low, n_high = (of_type(int, count) for count in of_type(list, stage["end_atoms"]))
    trunks = [
        _trunk(trunk, f"{prefix}.trunk.{index}", array)
        for index, trunk in enumerate(of_type(list, stage["trunks"]))
    ]
    return Stage(
        target=target,
        end_atoms=(n_low, n_high),
        chief_atom=chief,
        atoms_were_named=of_type(bool, stage["atoms_were_named"]),
        atoms_between_cells=of_type(bool, stage.get("atoms_between_cells", False)),
        origin=number(stage["origin"]),
        mantissa=None if stage.get("mantissa") is None else of_type(int, stage["mantissa"]),
        margins=_pair(stage["margins"]),
        routes_missing=of_type(bool, stage["routes_missing"]),
        parts=tuple(
            _part(part, trunks, f"{prefix}.part.{index}", array)
            for index, part in enumerate(of_type(list, stage["parts"]))
        ),
        sim=_side(stage["sim"]),
        data=_side(stage["data"]),
        frame=rebuild_frame(stage["frame"]) if "frame" in stage else None,
    )


def _from_format_1(stage: Json) -> Json:
    """A stage of format 1 with today's keys. It has no tails, and at most one atom, at an end."""
    atoms = [] if stage["atom"] is None else [stage["atom"]]
    is_high = of_type(bool, stage["atom_is_high"])

    def side(old: Json) -> Json:
        share, edge = old["share"], old["edge"]
        return old | {
            "shares": [share] if atoms else [],
            "edges": [None, edge] if is_high else [edge, None],
            "tails": [None, None],
        }

    return stage | {
        "atoms": atoms,
        "end_atoms": [0, len(atoms)] if is_high else [len(atoms), 0],
        "atoms_were_named": False,
        "margins": stage["tails"],
        **{name: side(of_type(dict, stage[name])) for name in ("sim", "data")},
    }


def _trunk(trunk: Any, prefix: str, array: FindArray) -> Trunk:
    layers = range(of_type(int, trunk["layers"]))
    return Trunk(
        **{name: array(f"{prefix}.{name}") for name in _RAMP_ARRAYS},
        weights=tuple(array(f"{prefix}.weight.{layer}") for layer in layers),
        biases=tuple(array(f"{prefix}.bias.{layer}") for layer in layers),
    )


def _part(part: Any, trunks: Sequence[Trunk], prefix: str, array: FindArray) -> Part:
    if part["kind"] == "network":
        if not 0 <= of_type(int, part["trunk"]) < len(trunks):
            raise ValueError("a network names no trunk")
        return Network(trunks[part["trunk"]], array(f"{prefix}.shift"), array(f"{prefix}.weight"))
    if part["kind"] != "forest":
        raise ValueError(f"a part is of the unknown kind {part['kind']!r:.40}")
    return Forest(**{name: array(f"{prefix}.{name}") for name in Forest.DTYPES})


def _side(side: Any) -> Side:
    side = _OPTIONAL | of_type(dict, side)
    least, greatest = map(number_or_none, of_type(list, side["edges"]))
    floor, ceiling = map(number_or_none, of_type(list, side["limits"]))
    low, high = (None if tail is None else _tail(tail) for tail in of_type(list, side["tails"]))
    return Side(
        location=_sum(side["location"]),
        scale=_sum(side["scale"]),
        levels=tuple(map(_sum, of_type(list, side["levels"]))),
        shares=tuple(map(_sum, of_type(list, side["shares"]))),
        edges=(least, greatest),
        limits=(floor, ceiling),
        tails=(low, high),
        bends=_pair(side["bends"]),
        link=side["link"],
        offset=number(side["offset"]),
        factor=number(side["factor"]),
        scales_from=number_or_none(side["scales_from"]),
        far_factor=number(side["far_factor"]),
        warp=None if side["warp"] is None else _warp(side["warp"]),
    )


def _warp(warp: Any) -> Warp:
    return Warp(
        numbers(warp["values"]),
        tuple(map(numbers, of_type(list, warp["tables"]))),
        tuple(map(_sum, of_type(list, warp["weights"]))),
    )


def _tail(tail: Any) -> Tail:
    return Tail(numbers(tail["knots"]), number(tail["least_width"]), _sum(tail["stretch"]))


def _sum(total: Any) -> Sum:
    terms = (
        Term(of_type(int, part), number(factor)) for part, factor in of_type(list, total["terms"])
    )
    return Sum(number(total["bias"]), tuple(terms), total["link"])


def _pair(pair: Any) -> tuple[float, float]:
    first, second = numbers(pair)
    return first, second
