"""A map's members: its replicas and its variations. They take its inputs and share its draws."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from pyqmap._model.calibration import Model
from pyqmap._model.limits import MAX_NAME_LENGTH, MAX_REPLICAS, MAX_VARIATIONS

Member = Callable[[], Model]  # gives the model, which may have to be read from a file's content

_NAME = re.compile(f"[A-Za-z0-9_]{{1,{MAX_NAME_LENGTH}}}")
_REPLICAS_NUMBER = re.compile("[0-9]{2,3}")


@dataclass(frozen=True)
class Members:
    """The replicas and variations of one map. None is read before it is asked for."""

    replicas: tuple[Member, ...] = ()
    variations: Mapping[str, Member] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for kind, count, limit in (
            ("replicas", len(self.replicas), MAX_REPLICAS),
            ("variations", len(self.variations), MAX_VARIATIONS),
        ):
            if count > limit:
                raise ValueError(f"the map has {count} {kind}; the limit is {limit}")
        for name in self.variations:
            check_variation_name(name)

    def __len__(self) -> int:
        return len(self.replicas) + len(self.variations)

    def adding(
        self, model: Model, replicas: Iterable[Model], variations: Mapping[str, Model]
    ) -> "Members":
        """These members of `model`, and further ones. A variation replaces one of the same name."""
        more = [_joining(model, own, "a replica") for own in replicas]
        named = {
            name: _joining(model, own, f"the variation {name!r:.120}")
            for name, own in variations.items()
        }
        return Members((*self.replicas, *more), {**self.variations, **named})

    def changed(self, change: Callable[[Model], Model]) -> "Members":
        """Each is changed when it is asked for."""
        return Members(
            tuple(partial(_changed, change, own) for own in self.replicas),
            {name: partial(_changed, change, own) for name, own in self.variations.items()},
        )


def check_variation_name(name: object) -> None:
    """A name ends the name of a column, where it must not look like a replica's number."""
    if not isinstance(name, str):
        raise TypeError(f"a variation's name is {name!r:.80}; use text, such as 'pileup_up'")
    if not _NAME.fullmatch(name):
        raise ValueError(
            f"a variation's name is {name!r:.120}; "
            f"use 1 to {MAX_NAME_LENGTH} ASCII letters, digits and _"
        )
    if _REPLICAS_NUMBER.fullmatch(name):
        raise ValueError(
            f"a variation's name is {name!r}, but two or three digits name a replica's column; "
            f"add a letter, as in 'v{name}'"
        )


def check_member(model: Model, member: Model, title: str) -> None:
    """One event's values and key must mean the same to both. `title` names the member."""
    if (member.control_names, member.inputs) != (model.control_names, model.inputs):
        raise ValueError(
            f"{title} has the inputs {_inputs(member)}, but the map has {_inputs(model)}; "
            "fit it with the same controls and targets, in the same order"
        )
    for own, theirs in zip(member.controls, model.controls, strict=True):
        if differing := sorted(set(own.labels or ()) ^ set(theirs.labels or ())):
            owner = "it" if differing[0] in (own.labels or ()) else "the map"
            raise ValueError(
                f"{title} has other labels for {own.name!r} than the map: only {owner} has "
                f"{differing[0]!r:.60}; fit both to samples with the same labels"
            )
    if member.inverted != model.inverted:
        raise ValueError(
            f"{title} goes from {direction(member)}, but the map from {direction(model)}; "
            "use its inverse()"
        )
    if member.seed != model.seed:
        raise ValueError(f"{title} has another seed than the map")


def direction(model: Model) -> str:
    return "data to simulation" if model.inverted else "simulation to data"


def _joining(model: Model, member: Model, title: str) -> Member:
    """The seed serves only the draws. The one that it was fitted with stays in its provenance."""
    if member.seed != model.seed:
        member = replace(member, seed=model.seed)
    check_member(model, member, title)
    return lambda: member


def _changed(change: Callable[[Model], Model], member: Member) -> Model:
    return change(member())


def _inputs(model: Model) -> str:
    return f"x={list(model.control_names)}, y={list(model.inputs[len(model.controls) :])}"
