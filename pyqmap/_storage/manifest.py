"""A model as a JSON manifest and named arrays.

Reading checks each value's type. The model's classes then check every index and size.
"""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from numpy.typing import NDArray

from pyqmap._model import Forest, Model, Network, Part, Side, Stage, Sum, Target, Term, Trunk
from pyqmap._version import __version__

Json = dict[str, Any]
Arrays = dict[str, NDArray[Any]]
T = TypeVar("T")

_RAMP_ARRAYS = "feature", "centre", "slope"
_NO_LINK = {"link": "identity", "offset": 0.0, "factor": 1.0}  # format 1 lacks these keys


def describe(model: Model) -> tuple[Json, Arrays]:
    arrays: Arrays = {}
    manifest = {
        "writer": f"pyqmap {__version__}",
        "controls": model.controls,
        "ranges": None if model.ranges is None else [list(map(float, r)) for r in model.ranges],
        "has_continuous_control": bool(model.has_continuous_control),
        "alphas": model.alphas,
        "seed": int(model.seed),
        "inverted": model.inverted,
        "provenance": dict(model.provenance),
        "stages": [
            _describe_stage(stage, f"stage.{index}", arrays)
            for index, stage in enumerate(model.stages)
        ],
    }
    return manifest, arrays


def _describe_stage(stage: Stage, prefix: str, arrays: Arrays) -> Json:
    trunks = stage.trunks
    return {
        "target": stage.target.name,
        "bounds": stage.target.bounds,
        "atom": stage.atom,
        "atom_is_high": bool(stage.atom_is_high),
        "step": stage.step,
        "origin": float(stage.origin),
        "tails": list(map(float, stage.tails)),
        "routes_missing": stage.routes_missing,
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
        "share": _describe_sum(side.share),
        "edge": None if side.edge is None else float(side.edge),
        "link": side.link,
        "offset": float(side.offset),
        "factor": float(side.factor),
    }


def _describe_sum(total: Sum) -> Json:
    terms = [[int(term.part), float(term.coefficient)] for term in total.terms]
    return {"bias": float(total.bias), "terms": terms, "link": total.link}


def rebuild(manifest: Any, arrays: Mapping[str, NDArray[Any]]) -> Model:
    ranges = manifest["ranges"]
    return Model(
        controls=tuple(_a(str, name) for name in _a(list, manifest["controls"])),
        ranges=None if ranges is None else tuple(map(_pair, _a(list, ranges))),
        has_continuous_control=_a(bool, manifest["has_continuous_control"]),
        alphas=tuple(map(_number, _a(list, manifest["alphas"]))),
        seed=_a(int, manifest["seed"]),
        inverted=_a(bool, manifest["inverted"]),
        provenance=_a(dict, manifest["provenance"]),
        stages=tuple(
            _stage(stage, f"stage.{index}", arrays)
            for index, stage in enumerate(_a(list, manifest["stages"]))
        ),
    )


def _stage(stage: Any, prefix: str, arrays: Mapping[str, NDArray[Any]]) -> Stage:
    target = Target(stage["target"], bounds=stage["bounds"], atom=stage["atom"], step=stage["step"])
    trunks = [
        _trunk(trunk, f"{prefix}.trunk.{index}", arrays)
        for index, trunk in enumerate(_a(list, stage["trunks"]))
    ]
    return Stage(
        target=target,
        atom_is_high=_a(bool, stage["atom_is_high"]),
        origin=_number(stage["origin"]),
        tails=_pair(stage["tails"]),
        routes_missing=_a(bool, stage["routes_missing"]),
        parts=tuple(
            _part(part, trunks, f"{prefix}.part.{index}", arrays)
            for index, part in enumerate(_a(list, stage["parts"]))
        ),
        sim=_side(stage["sim"]),
        data=_side(stage["data"]),
    )


def _trunk(trunk: Any, prefix: str, arrays: Mapping[str, NDArray[Any]]) -> Trunk:
    layers = range(_a(int, trunk["layers"]))
    return Trunk(
        **{name: arrays[f"{prefix}.{name}"] for name in _RAMP_ARRAYS},
        weights=tuple(arrays[f"{prefix}.weight.{layer}"] for layer in layers),
        biases=tuple(arrays[f"{prefix}.bias.{layer}"] for layer in layers),
    )


def _part(
    part: Any, trunks: Sequence[Trunk], prefix: str, arrays: Mapping[str, NDArray[Any]]
) -> Part:
    if part["kind"] == "network":
        if not 0 <= _a(int, part["trunk"]) < len(trunks):
            raise ValueError("a network names no trunk")
        return Network(trunks[part["trunk"]], arrays[f"{prefix}.shift"], arrays[f"{prefix}.weight"])
    if part["kind"] != "forest":
        raise ValueError(f"a part is of the unknown kind {part['kind']!r:.40}")
    return Forest(**{name: arrays[f"{prefix}.{name}"] for name in Forest.DTYPES})


def _side(side: Any) -> Side:
    side = _NO_LINK | _a(dict, side)
    return Side(
        location=_sum(side["location"]),
        scale=_sum(side["scale"]),
        levels=tuple(map(_sum, _a(list, side["levels"]))),
        share=_sum(side["share"]),
        edge=None if side["edge"] is None else _number(side["edge"]),
        link=side["link"],
        offset=_number(side["offset"]),
        factor=_number(side["factor"]),
    )


def _sum(total: Any) -> Sum:
    terms = (Term(_a(int, part), _number(factor)) for part, factor in _a(list, total["terms"]))
    return Sum(_number(total["bias"]), tuple(terms), total["link"])


def _pair(pair: Any) -> tuple[float, float]:
    first, second = map(_number, _a(list, pair))
    return first, second


def _number(value: Any) -> float:
    if type(value) not in (int, float):
        raise TypeError(f"{value!r:.40} stands in place of a finite number")
    return float(value)


def _a(kind: type[T], value: Any) -> T:
    if type(value) is not kind:
        raise TypeError(f"{value!r:.40} stands in place of a {kind.__name__}")
    return value
